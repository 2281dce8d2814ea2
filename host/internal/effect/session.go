package effect

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
)

// The run's budget bounds requests. These bound the sleeps between two of them.
const (
	maxSleeps    = 1000
	maxSleepTime = time.Hour
)

// A session is one model call in progress.
type session struct {
	*Model
	ModelCall

	state []byte // the provider's
	draft *draft
	// answeredBy is the plugin's name, if its last step returned.
	answeredBy string
	// lookup is nil unless the service is a remote.
	lookup *lookup

	mustResend bool // a request has gone out, or Progress has had text
	sawEcho    bool // a secret was masked on its way to the provider
	sleeps     int
	slept      time.Duration
}

// run follows the provider from one decision to the next, and returns the one
// that ends the session. A decision is any action but a delta or a checkpoint.
func (s *session) run(ctx context.Context, first abi.Event) (*abi.Action, error) {
	decision, err := s.decide(ctx, first)
	for err == nil {
		switch decision.Kind {
		case abi.ActionSleep:
			decision, err = s.sleep(ctx, decision.Millis)
		case abi.ActionRequest:
			decision, err = s.exchange(ctx, decision.Request)
		default:
			return decision, nil
		}
	}
	return nil, err
}

// decide is step for an event after which nothing more would come.
func (s *session) decide(ctx context.Context, event abi.Event) (*abi.Action, error) {
	decision, err := s.step(ctx, event)
	if err == nil && decision == nil {
		return nil, failf(api.CodePluginFailed,
			"the provider did not finish, fail, sleep or send a request after the %s event", event.Kind)
	}
	return decision, err
}

// step gives the provider an event, applies its deltas, and returns its decision if it made one.
func (s *session) step(ctx context.Context, event abi.Event) (*abi.Action, error) {
	actions, err := s.ask(ctx, event)
	if err != nil {
		return nil, err
	}
	for i := range actions {
		action := &actions[i]
		if err := s.checkAction(action, i == len(actions)-1); err != nil {
			return nil, err
		}
		switch action.Kind {
		case abi.ActionDelta:
			if err := s.draft.add(action.Delta); err != nil {
				return nil, err
			}
		case abi.ActionCheckpoint:
			if err := s.checkpoint(action.Checkpoint); err != nil {
				return nil, err
			}
		case abi.ActionSleep:
			return action, s.showText()
		default: // the text goes out with the reply, or is void
			return action, nil
		}
	}
	return nil, s.showText()
}

func (s *session) ask(ctx context.Context, event abi.Event) ([]abi.Action, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.lookup != nil && s.lookup.run != nil {
		event.Remote = new(s.lookup.run.RemoteCall)
	}
	var (
		req      = &abi.Request{Op: abi.OpStep, Step: &abi.Step{State: s.state, Event: event}}
		reply    *abi.Reply
		err      error
		answered = make(chan struct{})
	)
	// A plugin that hangs stops only at its time limit, and a cancel must not wait for that.
	go func() {
		defer close(answered)
		reply, err = s.Plugin.Call(ctx, s.Tenant, req)
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-answered:
	}
	s.answeredBy = req.Plugin
	switch {
	case err != nil:
		s.answeredBy = "" // The error names it.
		return nil, &failure{api.CodePluginFailed, err.Error()}
	case reply.Error != nil:
		return nil, failf(api.CodePluginFailed, "the provider failed at the %s event: %s", event.Kind, reply.Error.Message)
	case reply.Step == nil:
		return nil, failf(api.CodePluginFailed, "the provider's answer to the %s event has no step result", event.Kind)
	}
	s.state = reply.Step.State
	return reply.Step.Actions, nil
}

// checkAction makes sure that an action has what its kind needs.
func (s *session) checkAction(a *abi.Action, last bool) error {
	var fault string
	switch a.Kind {
	case abi.ActionDelta:
		if a.Delta != nil {
			return nil
		}
		fault = "has no delta"
	case abi.ActionRequest: // prepare checks it
	case abi.ActionSleep:
		if a.Millis < 0 {
			fault = "has negative millis"
		}
	case abi.ActionFinish:
		if a.Finish == nil {
			a.Finish = new(abi.Finish) // all its fields are optional
		}
	case abi.ActionFail:
		if a.Error == nil || a.Error.Message == "" {
			fault = "has no error message"
		}
	case abi.ActionIdentify, abi.ActionCheckpoint, abi.ActionAsk, abi.ActionLost:
		if fault = checkLookupAction(a); s.lookup == nil {
			fault = `needs the feature "lookup"`
		}
		last = last || a.Kind == abi.ActionCheckpoint
	default:
		return failf(api.CodeUnsupported, "this host does not know the provider's action %q: the plugin may need a newer Holdfast", a.Kind)
	}
	if fault == "" && !last {
		fault = "is not the last of its step"
	}
	if fault != "" {
		return failf(api.CodePluginFailed, "the provider's %s action %s", a.Kind, fault)
	}
	return nil
}

func (s *session) showText() error {
	if !s.draft.hasNewText() || s.lookup != nil && s.lookup.run == nil {
		return nil
	}
	s.mustResend = true
	if err := s.Progress.Text(s.draft.take()); err != nil {
		return progressError{err}
	}
	return nil
}

func (s *session) sleep(ctx context.Context, millis int64) (*abi.Action, error) {
	if s.sleeps++; s.sleeps > maxSleeps || millis > (maxSleepTime-s.slept).Milliseconds() {
		return nil, failf(api.CodePluginFailed,
			"the provider asked to sleep more than %d times, or for more than %v, without a request", maxSleeps, maxSleepTime)
	}
	pause := time.Duration(millis) * time.Millisecond
	s.slept += pause
	if err := wait(ctx, pause); err != nil {
		return nil, err
	}
	return s.decide(ctx, abi.Event{Kind: abi.EventTimer, Turn: &s.Turn})
}

func (s *session) prepare(r *abi.HTTPRequest) (*egress.Request, error) {
	switch {
	case r == nil:
		return nil, failf(api.CodePluginFailed, "the provider's request action has no request")
	case s.Endpoint == nil:
		return nil, failf(api.CodePluginFailed, "the provider needs to send a request but has no url: set url in its [providers] table")
	}
	req, err := s.Endpoint.Prepare(r)
	switch {
	case errors.Is(err, egress.ErrUnknownFraming):
		return nil, failf(api.CodeUnsupported, "%v: the plugin may need a newer Holdfast", err)
	case err != nil:
		return nil, failf(api.CodePluginFailed, "the provider's request was refused: %v", err)
	}
	return req, nil
}
