package effect

import (
	"context"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

const (
	maxCheckpoint = 4 << 10
	// No budget bounds reads, so after the first few of a session they keep this far apart.
	freeRequests = 8
	requestGap   = 100 * time.Millisecond
)

// A lookup is what a session with a remote has besides. One with no run only identifies.
type lookup struct {
	remote   *Remote
	run      *RemoteRun
	progress RemoteProgress

	// verified: nothing has been sent since the service gave the pinned identity.
	verified bool
	// gotOn: the remote run has been reached, so an obstacle is a new one.
	gotOn    bool
	requests int
	lastSent time.Time
}

// runVerified is run between two looks at the service's identity. The second is
// for a record that has gone, which a service that was replaced would explain.
func (s *session) runVerified(ctx context.Context, first abi.Event) (*abi.Action, error) {
	if err := s.verify(ctx); err != nil {
		return nil, err
	}
	end, err := s.run(ctx, first)
	switch {
	case err != nil:
		return nil, err
	case end.Kind == abi.ActionFail && end.Error.Code == abi.Unavailable:
		return nil, &obstacle{reason: end.Error.Message}
	case end.Kind == abi.ActionLost:
		return end, s.verify(ctx)
	}
	return end, nil
}

func (s *session) verify(ctx context.Context) error {
	l := s.lookup
	if err := l.progress.Read(); err != nil {
		return progressError{err}
	}
	who, err := l.remote.identify(ctx, s.ModelCall)
	if err != nil {
		return err
	}
	if l.run.Pin != "" && l.run.Pin != who.Identity {
		return errReplaced
	}
	l.run.Pin, l.verified = who.Identity, true
	_, l.run.Identity, _ = strings.Cut(who.Identity, ":")
	return nil
}

// clearLookup returns once a request to a remote may go.
func (s *session) clearLookup(ctx context.Context, r *abi.HTTPRequest) (err error) {
	l := s.lookup
	if l.requests++; l.requests > freeRequests {
		if err := wait(ctx, requestGap-time.Since(l.lastSent)); err != nil {
			return err
		}
	}
	defer func() { l.lastSent, l.verified = time.Now(), false }()
	switch {
	case l.run == nil && !r.Reads:
		return failf(api.CodePluginFailed, "the provider may only read while it identifies its service")
	case l.run == nil:
		return nil
	case r.Reads:
		l.gotOn = l.gotOn || l.requests > 1
		err = l.progress.Read()
	default:
		if !l.verified {
			if err := s.verify(ctx); err != nil {
				return err
			}
		}
		err = l.progress.Send(l.run.Pin)
		if l.run.Started = true; l.run.Answer != nil {
			l.run.Answer.Sent = true
		}
	}
	if err != nil {
		return progressError{err}
	}
	return nil
}

func (s *session) checkpoint(c *abi.Checkpoint) error {
	l := s.lookup
	switch {
	case l.run == nil:
		return failf(api.CodePluginFailed, "the provider has no run to save a checkpoint for while it identifies its service")
	case len(c.RunID)+len(c.Data) > maxCheckpoint || s.Redactor.Contains([]byte(c.RunID+"\n"+c.Data)):
		return failf(api.CodePluginFailed, "the provider's checkpoint holds a secret, or more than %d bytes", maxCheckpoint)
	case l.run.Checkpoint != nil && l.run.Checkpoint.RunID != c.RunID:
		return failf(api.CodePluginFailed, "the provider's checkpoint names another remote run than its last")
	case l.run.Checkpoint != nil && *l.run.Checkpoint == *c:
		return nil
	}
	if err := l.progress.Checkpoint(*c); err != nil {
		return progressError{err}
	}
	l.run.Checkpoint, l.run.Started, l.gotOn = c, true, true
	return nil
}

// checkLookupAction is [session.checkAction] for the kinds that only a lookup has.
func checkLookupAction(a *abi.Action) (fault string) {
	switch {
	case a.Kind == abi.ActionIdentify && a.Remote == nil:
		return "has no remote"
	case a.Kind == abi.ActionCheckpoint && (a.Checkpoint == nil || a.Checkpoint.RunID == ""):
		return "has no run id"
	case a.Kind == abi.ActionAsk && (a.Question == nil || strings.TrimSpace(a.Question.Text) == "" || a.Question.ID == ""):
		return "has no question, with an id and text"
	case a.Kind == abi.ActionLost && (a.Error == nil || a.Error.Message == ""):
		return "has no error message"
	}
	return ""
}

func wait(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
