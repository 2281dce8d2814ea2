// Package adapter has the steps for an adapter. They play an MCP or HTTP client
// on one side of it, and the host on the other.
package adapter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// A World is one scenario's adapter, client and host.
type World struct {
	subject.Subject
	twin *subject.Twin

	agent abi.Agent
	// bound names the only agent that an HTTP mount serves, if there is one.
	bound   string
	meta    string
	headers []abi.Header

	threads subject.Thread
	// exchanges are those that the client's last step began. Later steps are about them all.
	exchanges []*exchange

	// delivery and rendered are the last of each, and declined is the error that came in place of one.
	delivery *abi.HTTPRequest
	rendered *abi.Rendered
	declined *abi.Error
}

// An exchange is one request of the client.
type exchange struct {
	thread    subject.Thread
	name      string // for messages
	request   abi.Decode
	command   *abi.Command
	run       *abi.Run // the last that the command was given
	reply     *abi.ClientReply
	returned  error // by the adapter, in place of either
	streaming bool
}

// New returns a world whose client has sent nothing.
func New(s subject.Subject) script.World {
	w := &World{Subject: s, agent: abi.Agent{Name: "helper"}}
	w.twin = subject.NewTwin(&w.Subject)
	return w
}

// Close has nothing to release.
func (*World) Close() error { return nil }

// Steps returns all that an adapter's scenarios may use.
func (w *World) Steps() []script.Step {
	return slices.Concat(w.Subject.Steps(), w.expectations(), w.httpSteps(), w.deliverySteps(), w.renderSteps(), []script.Step{
		{Form: "the agent is JSON", Do: func(agent abi.Agent) error { w.agent, w.bound = agent, agent.Name; return nil }},
		{Form: "the call's _meta is JSON", Do: func(meta script.JSON) error { w.meta = string(meta); return nil }},

		{Form: "the client lists the tools", Do: func() error { _, err := w.list(); return err }},
		{Form: `the client calls "NAME" with JSON`, Do: func(name string, arguments script.JSON) error {
			w.exchanges = nil
			return w.call(name, string(arguments))
		}},
		{Form: "the client calls each tool with JSON", Do: func(arguments script.JSON) error {
			return w.callEach(func(abi.Tool) string { return string(arguments) })
		}},
		{Form: "the client sets every argument of each tool to JSON", Do: func(value script.JSON) error {
			return w.callEach(func(t abi.Tool) string { return everyArgument(t.Schema, string(value)) })
		}},
		{Form: "the client calls each tool as its schema asks", Do: w.callEachWell},

		{Form: "the run succeeds with TEXT", Do: func(output string) error {
			return w.report(abi.Run{State: string(api.Succeeded), Output: output})
		}},
		{Form: "the run fails with TEXT", Do: func(message string) error {
			return w.report(abi.Run{State: string(api.Failed), Error: &abi.Problem{Code: string(api.CodeUpstreamFailed), Message: message}})
		}},
		{Form: "the run is still going", Do: func() error { return w.report(abi.Run{State: string(api.Running)}) }},
		{Form: `the run's state is "STATE"`, Do: func(state string) error { return w.report(abi.Run{State: state}) }},
		{Form: `the host refuses with "CODE" and TEXT`, Do: func(code, message string) error {
			return w.conclude(abi.Encode{Problem: &abi.Problem{Code: code, Message: message, Status: server.StatusOf(api.Code(code))}})
		}},
		{Form: "the outcome is JSON", Do: w.conclude},
		{Form: "any command gets a reply, whatever its outcome", Do: w.everyOutcome},
	})
}

// decode begins an exchange that later steps are about.
func (w *World) decode(name string, d abi.Decode) (*exchange, error) {
	if w.Has(abi.FeatureHTTP) && d.HTTP == nil {
		return nil, errors.New("an adapter with the feature \"http\" has no tools: use the step `the client sends METHOD \"PATH\"`")
	}
	if d.Agent = w.agent; d.HTTP != nil {
		d.Agent = abi.Agent{Name: w.bound}
	}
	x, err := w.begin(name, d)
	w.exchanges = append(w.exchanges, x)
	return x, x.blame(err)
}

func (w *World) begin(name string, d abi.Decode) (*exchange, error) {
	w.threads++
	x := &exchange{thread: w.threads, name: name, request: d}
	reply, err := w.twin.Call(x.thread, abi.Request{Op: abi.OpDecode, Decode: &d})
	if subject.Returned(err) != nil {
		x.returned = err
		return x, nil
	} else if err != nil {
		return x, err
	}
	if err := checkDecoded(reply.Decode); err != nil {
		return x, err
	}
	if x.command = reply.Decode.Command; x.command != nil {
		return x, nil
	}
	return x, w.receive(x, reply.Decode.Reply, false)
}

func (w *World) receive(x *exchange, reply *abi.ClientReply, more bool) error {
	if x.request.HTTP != nil {
		return w.respond(x, reply, more)
	}
	x.reply = reply
	return w.checkReply(reply)
}

func (x *exchange) blame(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", x.name, err)
	}
	return nil
}

func (w *World) list() ([]abi.Tool, error) {
	w.exchanges = nil
	x, err := w.decode("the listing", abi.Decode{ListTools: true})
	if err != nil {
		return nil, err
	}
	if x.reply == nil {
		return nil, fmt.Errorf("a listing must get a reply with the tools, but %s", x.standing())
	}
	return x.reply.Tools, w.checkTools(x.reply.Tools)
}

func (w *World) call(name, arguments string) error {
	_, err := w.decode(fmt.Sprintf("the call of %q with %.200s", name, arguments),
		abi.Decode{Call: &abi.ToolCall{Name: name, Arguments: arguments, Meta: w.meta}})
	return err
}

// callEach decodes every call before any is encoded, as on a busy host.
func (w *World) callEach(arguments func(abi.Tool) string) error {
	tools, err := w.list()
	if err != nil {
		return err
	}
	w.exchanges = nil
	for _, tool := range tools {
		if err := w.call(tool.Name, arguments(tool)); err != nil {
			return err
		}
	}
	return nil
}

// callEachWell keeps the exchanges that came to a command.
func (w *World) callEachWell() error {
	if err := w.callEach(func(t abi.Tool) string { return subject.Example(t.Schema) }); err != nil {
		return err
	}
	w.exchanges = slices.DeleteFunc(w.exchanges, func(x *exchange) bool { return x.command == nil })
	if len(w.exchanges) == 0 {
		return script.Skip("no tool gave a command for arguments made from its schema; add examples to the schemas")
	}
	return nil
}

// each applies a step to every exchange.
func (w *World) each(step func(*exchange) error) error {
	if len(w.exchanges) == 0 {
		return errors.New("the client has sent nothing: a step such as `the client calls \"NAME\" with JSON` must come first")
	}
	for _, x := range w.exchanges {
		if err := step(x); err != nil {
			return x.blame(err)
		}
	}
	return nil
}

func (w *World) report(run abi.Run) error {
	return w.each(func(x *exchange) error { return w.encode(x, w.outcomeOf(x.command, *sampleRun(run))) })
}

func (w *World) conclude(outcome abi.Encode) error {
	return w.each(func(x *exchange) error { return w.encode(x, outcome) })
}

func (w *World) encode(x *exchange, outcome abi.Encode) error {
	if x.command == nil {
		return fmt.Errorf("there is no command to have an outcome: %s", x.standing())
	}
	reply, err := w.twin.Call(x.thread, abi.Request{Op: abi.OpEncode, Encode: &outcome})
	if subject.Returned(err) != nil {
		return fmt.Errorf("%w\nevery outcome must get a reply, or the client never learns what became of its run", err)
	} else if err != nil {
		return err
	}
	x.run = outcome.Run
	return w.receive(x, reply.Encode, outcome.More)
}

// standing says how far the exchange has come, for a step that expected otherwise.
func (x *exchange) standing() string {
	switch {
	case x.returned != nil:
		return fmt.Sprintf("the adapter returned an error: %v", x.returned)
	case x.reply != nil:
		return fmt.Sprintf("the adapter replied %.500q", x.reply.Text)
	}
	return fmt.Sprintf("the adapter gave the command %s, which has had no outcome", x.command.Kind)
}
