package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

const (
	// maxTries bounds a call's requests to a service that never answers well,
	// and its sleeps in a row.
	maxTries = 32
	// maxSleep is the longest sleep that the host grants.
	maxSleep = time.Hour
)

// Call stands between the host's code and the plugin, and holds each step to
// the contract.
func (c *call) Call(_ context.Context, _ string, req *abi.Request) (*abi.Reply, error) {
	if reply := c.lookup.identity(req.Step.Event); reply != nil {
		return reply, nil
	}
	actions, err := c.deliver(req.Step.Event)
	if err == nil {
		err = c.watch(decisionOf(actions))
	}
	if c.lookup != nil {
		c.lookup.watch(actions)
	}
	if subject.Returned(err) != nil {
		c.returned = err
	} else {
		c.breach = err
	}
	return &abi.Reply{Step: &abi.StepResult{Actions: actions}}, err
}

// deliver gives frames one at a time, since then the most has to pass through
// the state. Given together, they must come to the same.
func (c *call) deliver(event abi.Event) ([]abi.Action, error) {
	if len(event.Frames) < 2 {
		return c.step(event)
	}
	together, togetherErr := c.twin.Aside(c.thread, stepRequest(event))
	var actions []abi.Action
	for frames := range slices.Chunk(event.Frames, 1) {
		more, err := c.step(abi.Event{Kind: abi.EventFrames, Frames: frames, Remote: event.Remote})
		if err != nil {
			return nil, err
		}
		if actions = append(actions, more...); decisionOf(more) != nil {
			break
		}
	}
	if togetherErr != nil {
		return nil, fmt.Errorf("it took frames one at a time, but not several in one event: %s", togetherErr.Error())
	}
	return actions, script.Same("several frames in one event must come to the same as one at a time",
		c.gistOf(actions), c.gistOf(together.Step.Actions), cmpopts.EquateEmpty())
}

func (c *call) step(event abi.Event) ([]abi.Action, error) {
	if c.tryCancels {
		if _, err := c.cancel(); err != nil {
			return nil, fmt.Errorf("before the %s event: %w", event.Kind, err)
		}
	}
	reply, err := c.twin.Call(c.thread, stepRequest(event))
	if err != nil {
		return nil, err
	}
	return reply.Step.Actions, nil
}

// watch notes a decision, and takes the waiting out of a sleep.
func (c *call) watch(decision *abi.Action) error {
	switch {
	case decision == nil:
	case decision.Kind == abi.ActionRequest && decision.Request != nil:
		c.request = decision.Request
		c.requests++
		return subject.CheckRequest(c.request)
	case decision.Kind == abi.ActionSleep && decision.Millis >= 0 && decision.Millis <= maxSleep.Milliseconds():
		c.sleeps = append(c.sleeps, time.Duration(decision.Millis)*time.Millisecond)
		decision.Millis = 0
		if len(c.sleeps) > maxTries {
			return fmt.Errorf("it slept more than %d times without sending a request: at a timer event, try again or fail", maxTries)
		}
	default:
		c.end = new(*decision)
	}
	return nil
}

// cancel returns the request, if any, that the provider would send if the run
// were cancelled now.
func (c *call) cancel() (*abi.HTTPRequest, error) {
	if c.lookup != nil {
		return nil, errors.New("with the feature \"lookup\" a cancel is a call of its own: use the step `the host cancels the remote run`")
	}
	reply, err := c.twin.Aside(c.thread, stepRequest(abi.Event{Kind: abi.EventCancel}))
	const rule = "a cancel event, which may come at any time, must get no action or one request"
	if err != nil {
		return nil, fmt.Errorf("%s\n%s", err.Error(), rule)
	}
	actions := reply.Step.Actions
	for i, action := range actions {
		if action.Kind == abi.ActionSleep || action.Kind == abi.ActionRequest && (action.Request == nil || i < len(actions)-1) {
			return nil, fmt.Errorf("the host would not carry out its %s action: %s", action.Kind, rule)
		}
	}
	last := decisionOf(actions)
	if last == nil || last.Kind != abi.ActionRequest {
		return nil, nil
	}
	if _, err := c.endpoint.Prepare(last.Request); err != nil {
		return nil, fmt.Errorf("its request at the cancel event was refused: %w", err)
	}
	return last.Request, subject.CheckRequest(last.Request)
}

func stepRequest(event abi.Event) abi.Request {
	return abi.Request{Op: abi.OpStep, Step: &abi.Step{Event: event}}
}

// decisionOf returns the last action, if that is a decision.
func decisionOf(actions []abi.Action) *abi.Action {
	if n := len(actions); n > 0 && decides(actions[n-1]) {
		return &actions[n-1]
	}
	return nil
}

func decides(a abi.Action) bool { return a.Kind != abi.ActionDelta && a.Kind != abi.ActionCheckpoint }

// A gist is what actions come to, however they are cut into deltas.
type gist struct {
	Parts    map[string]string
	Decision abi.ActionKind
}

func (c *call) gistOf(actions []abi.Action) gist {
	g := gist{Parts: map[string]string{}}
	for _, action := range actions {
		if decides(action) {
			g.Decision = action.Kind
		} else if d := action.Delta; d != nil && d.Part.Text != "" {
			g.Parts[fmt.Sprint(d.Part.Kind, " ", d.Index)] += d.Part.Text
		}
	}
	if c.lookup == nil && g.Decision != "" && g.Decision != abi.ActionFinish {
		g.Parts = nil // no reply comes of them
	}
	return g
}
