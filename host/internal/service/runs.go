package service

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// SubmitOptions are what a door adds to a submission.
type SubmitOptions struct {
	// Wait is how long to wait for the run to stop.
	Wait time.Duration
	admit.Door
}

// Submit admits a run, or finds the one that the key was admitted as.
func (s *Service) Submit(ctx context.Context, by api.Caller, sub api.Submission, opts SubmitOptions) (api.Run, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionSubmit, Agent: sub.Agent, Thread: s.threadID(by, sub.Thread)}); err != nil {
		return api.Run{}, err
	}
	// Watching from before the run exists, a caller who waits needs no read of the ledger.
	id := run.NewID(time.Now())
	watch := s.opts.Store.Watch(id)
	defer watch.Close()
	id, last, err := s.admit(ctx, admit.Request{Caller: by, Submission: sub, ID: id, Door: opts.Door})
	if err != nil {
		return api.Run{}, err
	}
	if last == nil {
		view, err := s.get(ctx, by, id, opts.Wait, s.acknowledge)
		if api.CodeOf(err) == api.CodeRunNotFound {
			err = &api.Error{Code: api.CodeRecordDamaged, RunID: id, Message: "the key's run is missing from the ledger; restore the ledger from a backup to get it back"}
		}
		view.Replayed = err == nil
		return view, err
	}
	if last, err = s.reader.Wait(ctx, watch, last, opts.Wait); err != nil {
		return api.Run{}, err
	}
	return s.acknowledge(ctx, by, last)
}

// admit refuses an agent as unknown or sealed only if every other host would.
func (s *Service) admit(ctx context.Context, req admit.Request) (id string, first *store.Commit, err error) {
	id, first, err = s.admitter.Submit(ctx, req)
	if code := api.CodeOf(err); s.peers == nil || code != api.CodeAgentUnknown && code != api.CodeAgentSealed {
		return id, first, err
	}
	if err := s.peers.CatchUp(ctx); err != nil {
		return "", nil, err
	}
	return s.admitter.Submit(ctx, req)
}

// Cancel ends a run, unless it has ended.
func (s *Service) Cancel(ctx context.Context, by api.Caller, id string) (api.Run, error) {
	view, err := s.apply(ctx, by, id, api.ActionCancel, run.Order{Cancel: &run.Cancel{By: by.Subject}})
	view.CancelTooLate = err == nil && view.State != api.Cancelled
	return view, err
}

// Pause stops a run until it is resumed.
func (s *Service) Pause(ctx context.Context, by api.Caller, id string) (api.Run, error) {
	return s.apply(ctx, by, id, api.ActionPause, run.Order{Pause: &run.Pause{By: by.Subject}})
}

// Resume lets a paused run go on. An operator's also lifts the revocations that it is paused for.
func (s *Service) Resume(ctx context.Context, by api.Caller, id string) (api.Run, error) {
	reinstate, err := s.mayReinstate(ctx, by, id)
	if err != nil {
		return api.Run{}, err
	}
	return s.apply(ctx, by, id, api.ActionResume, run.Order{Resume: &run.Resume{By: by.Subject, Reinstate: reinstate}})
}

// Resolve records an operator's decision on an effect of unknown outcome.
func (s *Service) Resolve(ctx context.Context, by api.Caller, id string, r api.Resolution) (api.Run, error) {
	if limit := s.opts.Limits.ToolResult; config.Size(len(r.Output)) > limit {
		return api.Run{}, api.Errorf(api.CodeTooLarge, "the output is larger than %v (limits.tool_result)", limit)
	}
	redactor, err := s.redactorFor(ctx, by, id)
	if err != nil {
		return api.Run{}, err
	}
	in := run.Resolve{Resolution: r, By: by.Subject}
	in.Effect, in.Decision = unchecked(redactor, r.Effect), unchecked(redactor, r.Decision)
	var inNote int
	if in.Note, inNote, err = s.remark(by.Tenant, "note", r.Note); err != nil {
		return api.Run{}, err
	}
	in.Output, in.Masked = redactor.JSON(validText(r.Output))
	in.Masked += inNote
	return s.apply(ctx, by, id, api.ActionResolve, run.Order{Resolve: &in})
}

// Answer is [Service.Resume] with the answer to a question.
func (s *Service) Answer(ctx context.Context, by api.Caller, id string, a api.Answer) (api.Run, error) {
	switch limit := s.opts.Limits.Task; {
	case a.Text == "":
		return api.Run{}, api.Errorf(api.CodeInvalidRequest, `the "answer" is empty; to resume with none, leave out the question too`)
	case config.Size(len(a.Text)) > limit:
		return api.Run{}, api.Errorf(api.CodeTooLarge, "the answer is larger than %v (limits.task)", limit)
	}
	redactor, err := s.redactorFor(ctx, by, id)
	if err != nil {
		return api.Run{}, err
	}
	in := run.Answer{Question: unchecked(redactor, a.Question), By: by.Subject}
	if st := s.opts.Store; a.Key != "" {
		in.Receipt = &run.Receipt{
			Key:     hex.EncodeToString(st.Digest("key", by.Tenant, by.Subject, "answer", id, a.Key)[:12]),
			Request: hex.EncodeToString(st.Digest("answer", a.Question, a.Text)[:12]),
		}
	}
	in.Text, in.Masked = redactor.Text(validText(a.Text))
	return s.apply(ctx, by, id, api.ActionResume, run.Order{Answer: &in})
}

// redactorFor is for text that stands in for a tool's result, and is masked as the agent's own would be.
func (s *Service) redactorFor(ctx context.Context, by api.Caller, id string) (*redact.Redactor, error) {
	// A host that was evicted may have missed a secret.
	if err := s.peers.CatchUp(ctx); err != nil {
		return nil, err
	}
	if found, err := s.find(ctx, by, id); err == nil {
		if policy, err := s.opts.Store.Policy(ctx, found.Head.Policy); err == nil && !policy.MaskShapes {
			return s.opts.Secrets.For(by.Tenant).WithoutShapes(), nil
		}
	}
	return s.opts.Secrets.For(by.Tenant), nil
}

// unchecked masks a name that only the run's owner can judge, since the way there may lead through the ledger.
func unchecked[T ~string](r *redact.Redactor, name T) T {
	masked, _ := r.Text(validText(string(name)))
	return T(masked)
}

func (s *Service) apply(ctx context.Context, by api.Caller, id string, action api.Action, order run.Order) (api.Run, error) {
	before, err := s.find(ctx, by, id)
	if err != nil {
		return api.Run{}, err
	}
	if err := s.authorize(ctx, api.Access{Caller: by, Action: action, Agent: before.Head.Agent, RunID: id, Thread: before.Head.ThreadID()}); err != nil {
		return api.Run{}, err
	}
	if err := s.engine.Apply(ctx, &before.Head.Origin, order); err != nil {
		return api.Run{}, err
	}
	return s.get(ctx, by, id, 0, s.acknowledge)
}

// acknowledge answers a request that has taken effect. A caller who may not
// read the run is still told that much, or it would take the answer for a refusal.
func (s *Service) acknowledge(ctx context.Context, by api.Caller, c *store.Commit) (api.Run, error) {
	view, err := s.release(ctx, by, c)
	if api.CodeOf(err) == api.CodeForbidden {
		return api.Run{ID: c.Head.ID, Agent: c.Head.Agent, State: c.Head.State, Withheld: true}, nil
	}
	return view, err
}

// Collect notes that a tracked run's result has reached its client.
func (s *Service) Collect(ctx context.Context, by api.Caller, r api.Run) error {
	if !r.State.Final() || r.Subject != by.Subject {
		return nil
	}
	return s.opts.Store.Do(ctx, func() error { return s.opts.Store.Collect(by.Tenant, by.Subject, r.Agent, r.ID) })
}
