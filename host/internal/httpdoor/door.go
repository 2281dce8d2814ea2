// Package httpdoor serves the adapters that speak an HTTP protocol of their own.
package httpdoor

import (
	"net/http"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/server"
)

// New returns the door.
func New(opts adapt.Options) server.Door {
	return func(w http.ResponseWriter, r *http.Request, v server.Visit) error {
		x := &exchange{Exchange: adapt.Exchange{Options: opts, Visit: v, Ctx: r.Context(), Agent: abi.Agent{Name: v.Adapter.Agent}}, w: w}
		defer x.stopKeepAlive()
		err := x.serve(r)
		if err == nil || !x.streaming {
			return err
		}
		if x.Ctx.Err() == nil {
			x.Logger.Warn("a stream broke off", "adapter", x.Mount, "error", err)
		}
		x.abort()
		return nil
	}
}

type exchange struct {
	adapt.Exchange
	w http.ResponseWriter
	stream
	// state is the adapter's. ended: the client has had its whole answer.
	state []byte
	ended bool
}

func (x *exchange) serve(r *http.Request) error {
	decoded, err := x.Decode(&abi.Decode{HTTP: x.request(r)})
	if err != nil {
		return err
	}
	if decoded.Reply != nil {
		return x.respond(decoded.Reply, nil)
	}
	command := decoded.Command
	if x.state = decoded.State; command.Stream {
		command.WaitMillis = 0
	}
	outcome, run, err := x.Execute(command)
	if err == nil && command.Stream && run != nil {
		outcome, err = x.follow(outcome, run)
	}
	switch {
	case x.ended:
		return nil
	// An embedder's server may end the context while the client still listens.
	case x.Ctx.Err() != nil:
		return api.Errorf(api.CodeShuttingDown, "the server ended the request, and its run may be going on; repeat it with the same key")
	case api.CodeOf(err) == api.CodePluginFailed:
		return err
	case err != nil:
		outcome = x.Refusal(err)
	}
	return x.answer(outcome)
}

func (x *exchange) answer(outcome *abi.Encode) error {
	outcome.State = x.state
	reply, err := x.Encode(outcome)
	if err != nil {
		return err
	}
	if reply.State != nil {
		x.state = reply.State
	}
	return x.respond(reply, outcome)
}
