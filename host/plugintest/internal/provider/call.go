package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// serviceURL is never dialled: a call is its own transport.
const serviceURL = "http://service.invalid"

// A call is one model call, driven by the host's own code on a goroutine of its
// own. That goroutine and the scenario take turns: the call runs until it needs
// a response or ends, and the fields are for whichever has the turn.
type call struct {
	twin       *subject.Twin
	thread     subject.Thread
	endpoint   *egress.Endpoint
	tryCancels bool
	lookup     *lookup // nil without that feature

	paused    chan struct{} // closed when the call has ended
	responses chan response
	abandon   func()

	request  *abi.HTTPRequest // that awaits its response
	requests int
	sleeps   []time.Duration // since the last response
	returned error           // by the plugin, in place of a step's result
	breach   error
	end      *abi.Action

	ended, cancelled bool
	reply            effect.Reply
	failure          error
}

type response struct {
	http *http.Response
	err  error
}

func (w *World) begin(turn abi.Turn, l *lookup) error {
	w.threads++
	c := &call{twin: w.twin, thread: w.threads, tryCancels: w.tryCancels, lookup: l, paused: make(chan struct{}), responses: make(chan response)}
	client := egress.NewClientOver(c)
	var err error
	if c.endpoint, err = client.Endpoint(serviceURL, "", "", 0); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.Ctx))
	c.abandon = func() {
		cancel()
		client.Close()
		for range c.paused { // until the call has ended
		}
	}
	model := &effect.Model{Plugin: c, Endpoint: c.endpoint, MaxReply: int64(w.Limits.ModelReply), MaxDepth: w.Limits.JSONDepth}
	go func() {
		defer close(c.paused)
		call := effect.ModelCall{Turn: turn, Redactor: redact.New(nil).WithoutShapes(), Progress: unwatched{}}
		if l == nil {
			c.reply, c.failure = model.Call(ctx, call)
		} else {
			c.reply, c.failure = c.attend(ctx, &effect.Remote{Model: *model, URL: serviceURL}, call)
		}
	}()
	w.calls = append(w.calls, c)
	return c.wait()
}

// wait returns when it is the scenario's turn, with any breach of the contract.
func (c *call) wait() error {
	if _, running := <-c.paused; running {
		return nil
	}
	c.ended, c.request = true, nil
	code := api.CodeOf(c.failure)
	switch {
	case c.breach != nil:
		return c.breach
	case c.returned == nil && (code == api.CodePluginFailed || code == api.CodeUnsupported):
		return c.failure
	}
	return nil
}

func (c *call) respond(r response) error {
	if c.request == nil || c.cancelled {
		return fmt.Errorf("no request awaits a response: %s", c.standing())
	}
	c.sleeps = nil
	select {
	case c.responses <- r:
		return c.wait()
	case <-c.paused: // the host gives an identify and a cancel only so long
		return script.Unjudged{Err: errors.New("the host's time for the call ran out, so the machine may be too busy")}
	}
}

// RoundTrip gives the scenario its turn.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	c.paused <- struct{}{}
	select {
	case r := <-c.responses:
		return r.http, r.err
	case <-req.Context().Done():
		return nil, errors.New("the scenario is over")
	}
}

// standing says how far the call has come, for a step that expected otherwise.
func (c *call) standing() string {
	switch {
	case c.request != nil:
		return fmt.Sprintf("the provider has sent %s %q", c.request.Method, c.request.Path)
	case c.cancelled:
		return "the run was cancelled"
	case c.returned != nil:
		return fmt.Sprintf("the provider returned an error: %v", c.returned)
	case c.failure != nil:
		return fmt.Sprintf("the call failed: %v", c.failure)
	case c.end != nil && c.end.Kind != abi.ActionFinish:
		return fmt.Sprintf("the provider ended with the action %q", c.end.Kind)
	}
	return fmt.Sprintf("the provider finished with %.200q", c.text())
}

func (c *call) text() (text string) {
	for _, part := range c.reply.Parts {
		if part.Kind == abi.PartText {
			text += part.Text
		}
	}
	return text
}

type unwatched struct{}

func (unwatched) Text(string, int) error          { return nil }
func (unwatched) Resend() error                   { return nil }
func (unwatched) Read() error                     { return nil }
func (unwatched) Send(string) error               { return nil }
func (unwatched) Checkpoint(abi.Checkpoint) error { return nil }
