// Package provider has the steps for a provider. They play the model service,
// behind the code that drives providers in a running host.
package provider

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing/iotest"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// A World is one scenario's provider and service.
type World struct {
	subject.Subject
	twin *subject.Twin

	turn       abi.Turn // its Messages are those that follow the task
	header     http.Header
	tryCancels bool
	remote     abi.RemoteCall

	threads subject.Thread
	calls   []*call // the steps are about the last
}

// New returns a world with no call in progress.
func New(s subject.Subject) script.World {
	w := &World{Subject: s, header: http.Header{}, remote: abi.RemoteCall{Key: "key_1", Identity: "service_1"}}
	w.twin = subject.NewTwin(&w.Subject)
	return w
}

// Close abandons the calls in progress.
func (w *World) Close() error {
	for _, c := range w.calls {
		c.abandon()
	}
	return nil
}

// Steps returns all that a provider's scenarios may use.
func (w *World) Steps() []script.Step {
	return slices.Concat(w.Subject.Steps(), subject.RequestSteps(w.ofRequest), w.expectations(), w.lookupSteps(), []script.Step{
		{Form: "the instructions are TEXT", Do: func(text string) error { w.turn.Instructions = text; return nil }},
		{Form: "the context is JSON", Do: func(context script.JSON) error { w.turn.Context = string(context); return nil }},
		{Form: `the tool "NAME" has the schema JSON`, Do: w.offerTool},
		{Form: `the tool "NAME" was called with JSON`, Do: w.addToolCall},
		{Form: "the tool returned TEXT", Do: w.addToolResult},
		{Form: "the conversation goes on with JSON", Do: w.addMessages},
		{Form: "the run may be cancelled at any step", Do: func() error { w.tryCancels = true; return nil }},
		{Form: `the response's header "NAME" is TEXT`, Do: func(name, value string) error { w.header.Add(name, value); return nil }},

		{Form: "the task is TEXT", Do: w.start},
		{Form: "the task is N KiB long", Do: func(n uint8) error { return w.start(strings.Repeat("sixteen letters ", int(n)*64)) }},
		{Form: "the service answers STATUS with TEXT", Do: w.answer},
		{Form: "the service answers STATUS and breaks off after TEXT", Do: w.breakOff},
		{Form: "the connection fails", Do: w.refuse},
		{Form: "the service always answers STATUS with TEXT", Do: func(status int, body string) error {
			return w.always(func() error { return w.answer(status, body) })
		}},
		{Form: "the service always answers STATUS and breaks off after TEXT", Do: func(status int, body string) error {
			return w.always(func() error { return w.breakOff(status, body) })
		}},
		{Form: "the connection always fails", Do: func() error { return w.always(w.refuse) }},
		{Form: "the run is cancelled", Do: w.cancel},
		{Form: "it bears the step JSON", Do: w.bear},
	})
}

func (w *World) offerTool(name string, schema script.JSON) error {
	w.turn.Tools = append(w.turn.Tools, abi.Tool{Name: name, Schema: string(schema)})
	return nil
}

func (w *World) addMessages(messages []abi.Message) error {
	w.turn.Messages = append(w.turn.Messages, messages...)
	return nil
}

func (w *World) addToolCall(name string, arguments script.JSON) error {
	n := 1
	for _, m := range w.turn.Messages {
		if m.Role == abi.RoleAssistant {
			n++
		}
	}
	part := abi.Part{Kind: abi.PartToolCall, CallID: fmt.Sprint("call_", n), Name: name, Text: string(arguments)}
	return w.addMessages([]abi.Message{{Role: abi.RoleAssistant, Parts: []abi.Part{part}}})
}

func (w *World) addToolResult(text string) error {
	var called []abi.Part
	if n := len(w.turn.Messages); n > 0 {
		called = w.turn.Messages[n-1].Parts
	}
	if len(called) == 0 || called[0].Kind != abi.PartToolCall {
		return errors.New("the step before this must say which tool was called")
	}
	part := abi.Part{Kind: abi.PartToolResult, CallID: called[0].CallID, Name: called[0].Name, Text: text}
	return w.addMessages([]abi.Message{{Role: abi.RoleTool, Parts: []abi.Part{part}}})
}

func (w *World) start(task string) error {
	if w.Has(abi.FeatureLookup) {
		return w.beginLookup(abi.EventStart, w.turnOf(task))
	}
	return w.begin(w.turnOf(task), nil)
}

func (w *World) turnOf(task string) abi.Turn {
	turn := w.turn
	turn.Messages = slices.Concat([]abi.Message{{Role: abi.RoleUser, Parts: []abi.Part{{Kind: abi.PartText, Text: task}}}}, turn.Messages)
	return turn
}

func (w *World) current() (*call, error) {
	if len(w.calls) == 0 {
		return nil, errors.New("no call has begun: the step `the task is TEXT` must come first")
	}
	return w.calls[len(w.calls)-1], nil
}

func (w *World) respond(r response) error {
	c, err := w.current()
	if err != nil {
		return err
	}
	w.header = http.Header{}
	return c.respond(r)
}

func (w *World) answer(status int, body string) error {
	return w.send(status, strings.NewReader(body))
}

func (w *World) breakOff(status int, body string) error {
	// A doc string cannot end in the line breaks that complete its last frame.
	if c, err := w.current(); err == nil && c.request != nil && !strings.HasSuffix(body, "\n") {
		body += map[abi.Framing]string{abi.FrameSSE: "\n\n", abi.FrameLines: "\n"}[c.request.Framing]
	}
	return w.send(status, io.MultiReader(strings.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF)))
}

func (w *World) send(status int, body io.Reader) error {
	return w.respond(response{http: &http.Response{StatusCode: status, Header: w.header, Body: io.NopCloser(body)}})
}

func (w *World) refuse() error { return w.respond(response{err: errors.New("connection refused")}) }

// always responds to every request in the same way, until the call ends.
func (w *World) always(respond func() error) error {
	c, err := w.current()
	if err != nil {
		return err
	}
	for header := w.header; err == nil && !c.ended; err = respond() {
		if c.requests > maxTries {
			return fmt.Errorf("it was still trying after %d requests: count the tries in the state, and fail after a few", maxTries)
		}
		w.header = header
	}
	return err
}

func (w *World) cancel() error {
	c, err := w.current()
	if err != nil {
		return err
	}
	if c.ended && c.lookup == nil {
		return fmt.Errorf("the call is over: %s", c.standing())
	}
	c.cancelled = true
	c.request, err = c.cancel()
	return err
}

// bear sends a step that the host's own code never would.
func (w *World) bear(step abi.Step) error {
	plugin, err := w.Bind()
	if err != nil {
		return err
	}
	_, err = plugin.Call(w.Ctx, "", &abi.Request{Op: abi.OpStep, Step: &step})
	return subject.Borne(err)
}
