package adapter

import (
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

func (w *World) deliverySteps() []script.Step {
	return append(subject.RequestSteps(w.ofDelivery),
		script.Step{Form: "the result is delivered", Do: func() error {
			return w.each(func(x *exchange) error {
				if x.command == nil || x.command.ReplyTo == "" || x.run == nil {
					return fmt.Errorf("a delivery needs a command with reply_to, and then a run, but %s", x.standing())
				}
				return w.deliver(abi.Deliver{ReplyTo: x.command.ReplyTo, Key: "key_1", Run: *x.run})
			})
		}},
		script.Step{Form: "the host asks it to deliver JSON", Do: w.deliver},
	)
}

func (w *World) deliver(d abi.Deliver) error {
	reply, err := w.ask(abi.FeatureDeliver, abi.Request{Op: abi.OpDeliver, Deliver: &d})
	if w.delivery = nil; reply == nil {
		return err
	}
	w.delivery = reply.Deliver

	client := egress.NewClientOver(nil) // it sends nothing
	defer client.Close()
	endpoint, err := client.Endpoint(mountURL, "", "", 0)
	if err != nil {
		return script.Unjudged{Err: err}
	}
	if _, err := endpoint.Prepare(w.delivery); err != nil {
		return fmt.Errorf("the host would not send its delivery: %w", err)
	}
	return errors.Join(subject.CheckRequest(w.delivery), checkBody(w.delivery.Headers, string(w.delivery.Body)))
}

func (w *World) ofDelivery(check func(*abi.HTTPRequest) error) error {
	if w.delivery == nil {
		return w.lacks("a request", "the result is delivered")
	}
	return check(w.delivery)
}

// ask makes a call that is no part of an exchange. It returns neither a reply
// nor an error if the adapter declined, as it may for input that it cannot use.
func (w *World) ask(feature abi.Feature, req abi.Request) (*abi.Reply, error) {
	if err := w.Need(feature); err != nil {
		return nil, err
	}
	reply, err := w.twin.Call(0, req)
	if w.declined = subject.Returned(err); w.declined != nil {
		return nil, nil
	}
	return reply, err
}

func (w *World) lacks(what, step string) error {
	if w.declined != nil {
		return fmt.Errorf("want %s, but the adapter returned an error: %s", what, w.declined.Error())
	}
	return fmt.Errorf("want %s, so a step such as `%s` must come first", what, step)
}
