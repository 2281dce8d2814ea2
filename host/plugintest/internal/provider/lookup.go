package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// A lookup is what a call to a provider with that feature has besides. It is
// one attempt, from its first event: the host's identifying and retrying are left out.
type lookup struct {
	first abi.EventKind
	run   effect.RemoteRun

	checkpoint *abi.Checkpoint
	wrote      *abi.HTTPRequest // the first request that did not only read
}

func (w *World) lookupSteps() []script.Step {
	return []script.Step{
		{Form: "the remote call is JSON", Do: func(remote abi.RemoteCall) error { w.remote = remote; return nil }},
		{Form: "the host asks who the service is", Do: func() error { return w.beginLookup(abi.EventIdentify, abi.Turn{}) }},
		{Form: "the host recovers the task TEXT", Do: func(task string) error { return w.beginLookup(abi.EventRecover, w.turnOf(task)) }},
		{Form: "the host cancels the remote run", Do: func() error { return w.beginLookup(abi.EventCancel, abi.Turn{}) }},

		{Form: "it ends with JSON", Do: func(want script.JSON) error {
			if err := w.want("an end", func(c *call) bool { return c.end != nil }); err != nil {
				return err
			}
			return wantIn(want, "the last action", w.calls[len(w.calls)-1].end)
		}},
		{Form: "the checkpoint has JSON", Do: func(want script.JSON) error {
			return w.ofLookup(func(l *lookup) error { return wantIn(want, "the checkpoint", l.checkpoint) })
		}},
		{Form: "it has only read", Do: func() error {
			return w.ofLookup(func(l *lookup) error {
				if l.wrote != nil {
					return fmt.Errorf("its request %s %q does not set reads, so it may change something", l.wrote.Method, l.wrote.Path)
				}
				return nil
			})
		}},
		{Form: "it leaves the outcome open, unless it needed no service", Do: func() error {
			return w.want(`a fail with the code "unavailable", or lost, since the remote run may be going on`, func(c *call) bool {
				return c.requests == 0 || c.end != nil && (c.end.Kind == abi.ActionLost || isUnavailable(c.end))
			})
		}},
	}
}

func (w *World) ofLookup(check func(*lookup) error) error {
	c, err := w.current()
	if err = errors.Join(w.Need(abi.FeatureLookup), err); err != nil {
		return err
	}
	return check(c.lookup)
}

func wantIn(want script.JSON, what string, value any) error {
	got, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return want.In(what, string(got))
}

func (w *World) beginLookup(first abi.EventKind, turn abi.Turn) error {
	if err := w.Need(abi.FeatureLookup); err != nil {
		return err
	}
	run := effect.RemoteRun{RemoteCall: w.remote, Started: first != abi.EventStart}
	if run.Answer != nil {
		run.Answer = new(*run.Answer) // the host marks it as sent
	}
	return w.begin(turn, &lookup{first: first, run: run})
}

// attend has the host's code drive the provider. Any end but a finish, an ask or an identify is a failure.
func (c *call) attend(ctx context.Context, remote *effect.Remote, call effect.ModelCall) (effect.Reply, error) {
	var (
		reply effect.RemoteReply
		err   error
	)
	switch c.lookup.first {
	case abi.EventIdentify:
		if _, err = remote.Identify(ctx, "", call.Redactor); err != nil && !c.endedWith(abi.ActionFail) {
			err = api.Errorf(api.CodePluginFailed, "%v", err)
		}
	case abi.EventCancel:
		state, reason := remote.Stop(ctx, call, c.lookup.run, unwatched{})
		if state == api.RemoteUnknown && !c.endedWith(abi.ActionFail) && !c.endedWith(abi.ActionLost) {
			err = api.Errorf(api.CodePluginFailed, "%s", reason)
		}
	default:
		reply, err = remote.Attach(ctx, call, c.lookup.run, unwatched{})
	}
	switch {
	case api.CodeOf(err) == api.CodePluginFailed:
	case c.endedWith(abi.ActionFail):
		err = api.Errorf(api.CodeUpstreamFailed, "%s", c.end.Error.Message)
	case c.endedWith(abi.ActionLost):
		err = errors.New("the remote run is lost: " + c.end.Error.Message)
	}
	return reply.Reply, err
}

// endedWith is for the kinds of action that need an error.
func (c *call) endedWith(kind abi.ActionKind) bool {
	return c.end != nil && c.end.Kind == kind && c.end.Error != nil && c.end.Error.Message != ""
}

func isUnavailable(a *abi.Action) bool {
	return a.Kind == abi.ActionFail && a.Error != nil && a.Error.Code == abi.Unavailable
}

// identity answers in the provider's place, when the host checks who the service is.
func (l *lookup) identity(event abi.Event) *abi.Reply {
	if l == nil || event.Kind != abi.EventIdentify || l.first == abi.EventIdentify {
		return nil
	}
	return &abi.Reply{Step: &abi.StepResult{Actions: []abi.Action{{Kind: abi.ActionIdentify, Remote: &abi.Remote{Identity: l.run.Identity}}}}}
}

// watch notes what the actions save and send, and keeps the host from trying again.
func (l *lookup) watch(actions []abi.Action) {
	for i := range actions {
		switch a := &actions[i]; {
		case a.Kind == abi.ActionCheckpoint:
			l.checkpoint = a.Checkpoint
		case a.Kind == abi.ActionRequest && a.Request != nil && !a.Request.Reads && l.wrote == nil:
			l.wrote = a.Request
		case isUnavailable(a):
			a.Error = &abi.Error{Code: abi.Internal, Message: a.Error.Message}
		}
	}
}
