package effect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/backoff"
	"github.com/holdfast/holdfast/host/internal/redact"
)

const (
	// The pause before a remote is tried again doubles between these.
	minRemotePause = 100 * time.Millisecond
	maxRemotePause = 10 * time.Second
	// identifyTime bounds an identify, and stopTime the whole of a cancel.
	identifyTime = 10 * time.Second
	stopTime     = 30 * time.Second
	maxIdentity  = 256
)

// A Remote is a provider with [abi.FeatureLookup], and its service.
type Remote struct {
	Model
	// URL is part of the service's identity.
	URL string
}

// A RemoteRun is what is known of a run that goes on elsewhere.
type RemoteRun struct {
	abi.RemoteCall
	// Pin is the whole identity that the run is pinned to. It is empty for a child that has sent nothing.
	Pin string
	// Started: a request may have started it.
	Started bool
}

// RemoteProgress adds to [Progress], whose Resend here only voids text.
type RemoteProgress interface {
	// Read comes before a request that changes nothing.
	Read() error
	// Send commits the intent of any other, to a service with this identity.
	Send(identity string) error
	Checkpoint(abi.Checkpoint) error
}

// A RemoteReply is a [Reply], or with Question the text before one.
type RemoteReply struct {
	Reply
	Question *abi.Question
	// State is set if the remote run is over, or has been lost, and Reason says why it is unknown.
	State  api.RemoteState
	Reason string
}

// An AwayError says that a remote could not be reached, and that nothing is lost. It is redacted.
type AwayError struct{ Reason string }

func (e *AwayError) Error() string { return e.Reason }

// errReplaced ends a session whose service is not the one that was pinned.
var errReplaced = errors.New("the remote's address, data or credential is not what the run was admitted with")

// Identify asks the service who it is, once. Any error but ctx's is an [*AwayError].
func (r *Remote) Identify(ctx context.Context, tenant string, redactor *redact.Redactor) (abi.Remote, error) {
	who, err := r.identify(ctx, ModelCall{Tenant: tenant, Redactor: redactor})
	if err != nil {
		return who, cmp.Or(ctx.Err(), away(redactor, err.Error()))
	}
	return who, nil
}

func away(redactor *redact.Redactor, reason string) error {
	reason, _ = safeMessage(redactor, reason)
	return &AwayError{reason}
}

// identify fails with an obstacle, whatever went wrong: that says nothing of any run.
func (r *Remote) identify(ctx context.Context, call ModelCall) (abi.Remote, error) {
	ctx, cancel := context.WithTimeout(ctx, identifyTime)
	defer cancel()
	s := r.newSession(call, &lookup{})
	end, err := s.run(ctx, abi.Event{Kind: abi.EventIdentify})
	switch {
	case ctx.Err() != nil:
		return abi.Remote{}, &obstacle{reason: "the remote did not say who it is in time"}
	case err != nil:
		return abi.Remote{}, &obstacle{reason: err.Error(), lasting: true}
	case end.Kind == abi.ActionFail:
		return abi.Remote{}, &obstacle{reason: end.Error.Message, lasting: end.Error.Code != abi.Unavailable}
	case end.Kind != abi.ActionIdentify || len(end.Remote.Identity) > maxIdentity || call.Redactor.Contains([]byte(end.Remote.Identity)):
		return abi.Remote{}, &obstacle{reason: fmt.Sprintf("the provider must end an identify with an identity of up to %d bytes that holds no secret", maxIdentity), lasting: true}
	}
	who := *end.Remote
	who.Identity = fmt.Sprintf("%.8x:%s", sha256.Sum256([]byte(strings.TrimRight(r.URL, "/"))), who.Identity)
	return who, nil
}

// An obstacle is why a session could not go on. Waiting will not remove one that is lasting.
type obstacle struct {
	reason  string
	lasting bool
}

func (o *obstacle) Error() string { return o.reason }

// Attach starts the remote run or finds it again, and follows it until it ends or asks.
// Its errors are those of [Model.Call], and an [*AwayError] after the endpoint's timeout.
func (r *Remote) Attach(ctx context.Context, call ModelCall, run RemoteRun, progress RemoteProgress) (RemoteReply, error) {
	s, end, err := r.persist(ctx, r.Endpoint.Silence(), func() (*session, abi.Event) {
		event := abi.Event{Kind: abi.EventStart, Turn: &call.Turn}
		if run.Started {
			event.Kind = abi.EventRecover
		}
		return r.newSession(call, &lookup{remote: r, run: &run, progress: progress}), event
	})
	if stopped, ok := errors.AsType[progressError](err); ok {
		return RemoteReply{}, stopped.error
	}
	if ctx.Err() != nil {
		return RemoteReply{}, ctx.Err()
	}
	if _, ok := errors.AsType[*obstacle](err); ok {
		return RemoteReply{}, away(call.Redactor, "the remote cannot be reached, so resume the run when it can: "+err.Error())
	}
	return s.remoteReply(end, err)
}

// Stop cancels a remote run that has outlived its own, and says how it was seen to end.
func (r *Remote) Stop(ctx context.Context, call ModelCall, run RemoteRun, progress RemoteProgress) (state api.RemoteState, reason string) {
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	_, end, err := r.persist(ctx, stopTime-maxRemotePause, func() (*session, abi.Event) {
		return r.newSession(call, &lookup{remote: r, run: &run, progress: progress}), abi.Event{Kind: abi.EventCancel}
	})
	switch {
	case ctx.Err() != nil:
		reason = fmt.Sprintf("the remote run was not seen to end within %v", stopTime)
	case err != nil:
		reason = err.Error()
	case end.Kind == abi.ActionLost || end.Kind == abi.ActionFail:
		reason = end.Error.Message
	case end.Kind != abi.ActionFinish:
		reason = fmt.Sprintf("the provider ended a cancel with the action %q", end.Kind)
	default:
		switch state = api.RemoteState(end.Finish.Outcome); state {
		case api.RemoteCancelled, api.RemoteSucceeded, api.RemoteFailed:
			return state, ""
		}
		reason = "the provider did not read how the remote run ended"
	}
	reason, _ = safeMessage(call.Redactor, reason)
	return api.RemoteUnknown, reason
}

// persist runs sessions until one ends with anything but an obstacle, or none has got anywhere for too long.
func (r *Remote) persist(ctx context.Context, patience time.Duration, begin func() (*session, abi.Event)) (*session, *abi.Action, error) {
	var since time.Time
	for failures := 0; ; failures++ {
		began := time.Now()
		s, first := begin()
		end, err := s.runVerified(ctx, first)
		blocked, ok := errors.AsType[*obstacle](err)
		if s.lookup.gotOn || since.IsZero() {
			since = time.Now()
		}
		// Getting on is not enough: a service may answer each first read, and fail each second.
		if s.lookup.gotOn && time.Since(began) > maxRemotePause {
			failures = 0
		}
		if !ok || blocked.lasting || time.Since(since) > patience {
			return s, end, err
		}
		if s.mustResend {
			if err := s.Progress.Resend(); err != nil {
				return s, nil, progressError{err}
			}
		}
		if err := wait(ctx, backoff.Pause(minRemotePause, maxRemotePause, failures)); err != nil {
			return s, nil, err
		}
	}
}

func (r *Remote) newSession(call ModelCall, l *lookup) *session {
	return &session{Model: &r.Model, ModelCall: call, draft: newDraft(call.Redactor, r.MaxReply), lookup: l}
}

// remoteReply turns the end of an attachment into what its run is told.
func (s *session) remoteReply(end *abi.Action, err error) (reply RemoteReply, _ error) {
	failed, _ := errors.AsType[*failure](err)
	switch {
	case errors.Is(err, errReplaced):
		failed = failf(api.CodeEnvironmentChanged, "%v, and no other run was started; if the work is still wanted, submit it with a new key", err)
		reply.State, reply.Reason = api.RemoteUnknown, errReplaced.Error()
	case err != nil:
	case end.Kind == abi.ActionFail:
		failed, reply.State = &failure{api.CodeUpstreamFailed, end.Error.Message}, api.RemoteFailed
	case end.Kind == abi.ActionFinish && end.Finish.Outcome == string(api.RemoteCancelled):
		failed, reply.State = failf(api.CodeUpstreamFailed, "the remote run was cancelled, where it ran"), api.RemoteCancelled
	case end.Kind == abi.ActionLost:
		reply.State = api.RemoteUnknown
		reply.Reason, reply.Masked = safeMessage(s.Redactor, end.Error.Message)
		return reply, nil
	case end.Kind == abi.ActionIdentify || s.draft.hasToolCall():
		failed = failf(api.CodePluginFailed, "the provider of a remote agent must end with its text or a question")
	case end.Kind == abi.ActionAsk:
		reply.Question = &abi.Question{ID: s.draft.clean(s.Redactor.Text, end.Question.ID), Text: s.draft.clean(s.Redactor.Text, end.Question.Text)}
		reply.Reply, err = s.reply(new(abi.Finish))
		return reply, err
	default:
		reply.State = api.RemoteSucceeded
		reply.Reply, err = s.reply(end.Finish)
		return reply, err
	}
	if failed != nil {
		s.draft.endText(false)
		reply.Reply, err = s.fail(failed)
	}
	return reply, err
}
