package provider

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

func (w *World) expectations() []script.Step {
	const reply = "the reply"
	return []script.Step{
		{Form: "it sends nothing", Do: func() error {
			return w.want("no request", func(c *call) bool { return c.request == nil })
		}},
		{Form: "it sends a request or finishes", Do: func() error {
			return w.want("a request or a reply", func(c *call) bool { return !c.ended || c.failure == nil })
		}},
		{Form: "it sleeps", Do: func() error { _, err := w.nextSleep(); return err }},
		{Form: "it sleeps for N ms", Do: func(millis int64) error {
			slept, err := w.nextSleep()
			if err != nil {
				return err
			}
			return script.Same("the sleep differs", millis, slept.Milliseconds())
		}},

		{Form: "the reply is TEXT", Do: func(want string) error {
			return w.ofReply(func(c *call) error { return script.Same("the reply differs", want, c.text()) })
		}},
		{Form: "the reply contains TEXT", Do: func(want string) error {
			return w.ofReply(func(c *call) error { return script.Contains(reply, want, c.text()) })
		}},
		{Form: `the reply calls "NAME" with JSON`, Do: w.wantToolCall},
		{Form: "the reply is truncated", Do: func() error {
			return w.want("a finish with truncated set", func(c *call) bool { return c.reply.Truncated })
		}},
		{Form: "the usage is N tokens in and N out", Do: func(in, out int64) error {
			type usage struct{ In, Out int64 }
			return w.ofReply(func(c *call) error {
				return script.Same("the usage differs", usage{in, out}, usage{c.reply.InputTokens, c.reply.OutputTokens})
			})
		}},
		{Form: "it fails with TEXT", Do: w.wantFailure},
		{Form: "no step has returned an error", Do: func() error {
			return w.want("a result from every step", func(c *call) bool { return c.returned == nil })
		}},
		{Form: "it fails, unless it needed no service", Do: func() error {
			return w.want("a fail action, since the service gave no answer", func(c *call) bool { return c.requests == 0 || c.failure != nil })
		}},
	}
}

func (w *World) want(what string, holds func(*call) bool) error {
	c, err := w.current()
	if err == nil && !holds(c) {
		return fmt.Errorf("want %s, but %s", what, c.standing())
	}
	return err
}

func (w *World) ofRequest(check func(*abi.HTTPRequest) error) error {
	if err := w.want("a request", func(c *call) bool { return c.request != nil }); err != nil {
		return err
	}
	return check(w.calls[len(w.calls)-1].request)
}

func (w *World) ofReply(check func(*call) error) error {
	if err := w.want("a reply", func(c *call) bool { return c.ended && c.failure == nil }); err != nil {
		return err
	}
	return check(w.calls[len(w.calls)-1])
}

func (w *World) nextSleep() (slept time.Duration, err error) {
	if err := w.want("a sleep", func(c *call) bool { return len(c.sleeps) > 0 }); err != nil {
		return 0, err
	}
	c := w.calls[len(w.calls)-1]
	slept, c.sleeps = c.sleeps[0], c.sleeps[1:]
	return slept, nil
}

func (w *World) wantToolCall(name string, arguments script.JSON) error {
	return w.ofReply(func(c *call) error {
		var called []string
		var mismatch error
		for _, part := range c.reply.Parts {
			if part.Kind != abi.PartToolCall {
				continue
			}
			if called = append(called, part.Name); part.Name == name {
				if mismatch = arguments.Is("the tool call", part.Text); mismatch == nil {
					return nil
				}
			}
		}
		if mismatch != nil {
			return mismatch
		}
		return fmt.Errorf("the reply does not call %q; its calls are %q", name, called)
	})
}

func (w *World) wantFailure(want string) error {
	if err := w.want("a fail action", func(c *call) bool { return api.CodeOf(c.failure) == api.CodeUpstreamFailed }); err != nil {
		return err
	}
	failure, _ := errors.AsType[*api.Error](w.calls[len(w.calls)-1].failure)
	return script.Contains("the failure's message", want, failure.Message)
}
