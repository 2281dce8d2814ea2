// Package adapter has the steps for an adapter. They play an MCP client on one
// side of it, and the host on the other.
package adapter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// A World is one scenario's adapter, client and host.
type World struct {
	subject.Subject
	twin *subject.Twin

	agent abi.Agent
	meta  string

	threads subject.Thread
	// exchanges are those that the client's last step began. Later steps are about them all.
	exchanges []*exchange
}

// An exchange is one request of the client.
type exchange struct {
	thread   subject.Thread
	name     string // for messages
	command  *abi.Command
	reply    *abi.ClientReply
	returned error // by the adapter, in place of either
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
	return slices.Concat(w.Subject.Steps(), w.expectations(), []script.Step{
		{Form: "the agent is JSON", Do: func(agent abi.Agent) error { w.agent = agent; return nil }},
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
			return w.conclude(abi.Encode{Problem: &abi.Problem{Code: code, Message: message}})
		}},
		{Form: "the outcome is JSON", Do: w.conclude},
	})
}

// decode begins an exchange.
func (w *World) decode(name string, d abi.Decode) (*exchange, error) {
	w.threads++
	x := &exchange{thread: w.threads, name: name}
	w.exchanges = append(w.exchanges, x)
	d.Agent = w.agent
	reply, err := w.twin.Call(x.thread, abi.Request{Op: abi.OpDecode, Decode: &d})
	switch {
	case subject.Returned(err) != nil:
		x.returned = err
		return x, nil
	case err == nil:
		x.command, x.reply = reply.Decode.Command, reply.Decode.Reply
		err = w.checkDecoded(reply.Decode)
	}
	return x, x.blame(err)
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

// report gives each command the run, in the form that the command gets it.
func (w *World) report(run abi.Run) error {
	run.ID, run.CreatedAt = "run_1", "2026-01-02T03:04:05Z"
	return w.each(func(x *exchange) error {
		if x.command == nil || x.command.Kind != abi.CommandPending {
			return w.encode(x, abi.Encode{Run: &run})
		}
		listed := run
		listed.Task, listed.Output = "A task.", ""
		return w.encode(x, abi.Encode{Runs: []abi.Run{listed}})
	})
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
	x.reply = reply.Encode
	return w.checkReply(x.reply)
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
