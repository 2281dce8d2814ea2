// Package admit turns a submission into a run, once: it binds each idempotency
// key to one request, and answers every repeat from that binding.
package admit

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/keylock"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/roster"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/thread"
)

// An Admitter is safe for concurrent use.
type Admitter struct {
	Store   *store.Store
	Roster  *roster.Roster
	Engine  *engine.Engine
	Threads *thread.Keeper
	Room    *Room
	Limits  config.Limits
	// Hook is the embedder's admission policy. It may be nil.
	Hook func(context.Context, api.Caller, api.Submission) error

	locks keylock.Locks
}

// A Request is a submission and its circumstances.
type Request struct {
	Caller     api.Caller
	Submission api.Submission
	// ID is for the run, if the key is new.
	ID string
	Door
}

// A Door is what an adapter's mount adds to a submission.
type Door struct {
	// Mount is the adapter's name. BySignature: that is what let the caller in.
	Mount       string
	BySignature bool
	// Policy, if set, is the only one that the client is bound to.
	Policy string
	// ReplyTo is the adapter's, for delivering the result. Delivers: the mount has a URL for that.
	ReplyTo  string
	Delivers bool
	// Tracked lists the run as pending until its result is collected.
	Tracked bool
	// Confirmed: the operator has confirmed writes in advance. Unlike the
	// client's own confirmation, that is no part of the request's digest.
	Confirmed bool
}

// Submit returns the id of the key's run, and its first commit if this call admitted it.
func (a *Admitter) Submit(ctx context.Context, req Request) (id string, first *store.Commit, err error) {
	defer func() { report(ctx, id, err) }()
	sub := &req.Submission
	parsed, err := parse(sub, a.Limits.JSONDepth)
	if err != nil {
		return "", nil, err
	}
	keyID := a.Store.SubmissionKey(req.Caller, sub.Agent, sub.Key)
	// Digests are stored for good, so the later members count only if they are set.
	options := fmt.Sprint(sub.ConfirmWrites)
	if sub.RequireIdle || sub.Budget != (api.Budget{}) {
		options = fmt.Sprint(sub.ConfirmWrites, sub.RequireIdle, sub.Budget.ModelCalls, sub.Budget.ToolCalls, sub.Budget.Tokens)
	}
	if req.ReplyTo != "" {
		options += "\n" + req.ReplyTo
	}
	digest := a.Store.Digest("submit", sub.Agent, sub.Task, parsed.canonical, sub.Thread, options)

	// The lock spares the hook and the ledger a race between duplicates. It is
	// the check in the commit that admits only one.
	unlock, err := a.locks.Lock(ctx, string(keyID))
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	for {
		// The key comes first: nothing that has changed since may refuse a repeat.
		binding, err := a.Store.Binding(ctx, keyID)
		switch {
		case err != nil:
			return "", nil, err
		case binding.Version != 0 && !hmac.Equal(binding.Digest, digest):
			return "", nil, &api.Error{
				Code: api.CodeKeyConflict, RunID: binding.RunID,
				Message: "this idempotency key was used for a different request; use a new key, or repeat the first request exactly",
			}
		case binding.RunID != "":
			return binding.RunID, nil, nil
		case binding.Refusal != nil:
			return "", nil, binding.Refusal.Err()
		}
		binding.Digest = digest
		if first, err = a.admit(ctx, req, parsed, binding); errors.Is(err, errMoved) {
			continue
		} else if err != nil && a.Store.Shared() && a.boundSince(ctx, binding) {
			// The lock does not hold other hosts, and what one has admitted no other may refuse.
			continue
		} else if !errors.Is(err, store.ErrConflict) {
			return req.ID, first, err
		}
		if now, err := a.Store.Binding(ctx, keyID); err == nil && now.Version == binding.Version {
			return "", nil, api.Errorf(api.CodeAgentSealed, "agent %q is sealed in the ledger, and will not run again", sub.Agent)
		}
	}
}

func (a *Admitter) boundSince(ctx context.Context, was store.Binding) bool {
	now, err := a.Store.Binding(ctx, was.ID)
	return err == nil && now.RunID != ""
}

// errMoved says that the agent or the thread changed during an admission, which is to begin again.
var errMoved = errors.New("the admission must begin again")

func (a *Admitter) admit(ctx context.Context, req Request, parsed parsedContext, binding store.Binding) (*store.Commit, error) {
	by, sub := req.Caller, req.Submission
	term, err := a.Engine.Term(ctx)
	if err != nil {
		return nil, err
	}
	agent, err := a.Roster.Active(by.Tenant, sub.Agent)
	if err != nil {
		return nil, err
	}
	if err := check(&req, parsed, &agent.Info, &a.Limits); err != nil {
		return nil, err
	}
	leave, err := a.Room.enter(ctx, &req)
	if err != nil {
		return nil, err
	}
	defer leave()
	if agent.Info.Unavailable != "" {
		return nil, a.refuse(ctx, binding, deferred(agent.Info.Unavailable))
	}
	// Held from here, the plugin cannot go between the hook's verdict and the commit.
	plan := agent.Plan
	if !plan.Plugin.Retain() {
		return nil, errMoved
	}
	defer plan.Plugin.Release()
	if err := plan.Plugin.Ready(ctx); err != nil {
		reason, _ := plan.Redactor(by.Tenant).Text("the agent's provider will not load: " + err.Error())
		return nil, a.refuse(ctx, binding, deferred(reason))
	}

	var remote abi.Remote
	if plan.Policy.Remote {
		if remote, err = a.Roster.Identify(ctx, by, plan); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			return nil, a.refuse(ctx, binding, deferred("the agent's remote cannot be reached: "+err.Error()))
		}
	}

	o := run.Origin{
		ID: req.ID, Tenant: by.Tenant, Subject: by.Subject, Role: by.Role, ByToken: by.ByToken,
		Agent: sub.Agent, Lineage: agent.Info.Lineage, Past: agent.Past, Key: binding.ID, Tracked: req.Tracked,
		Mount: req.Mount, BySignature: req.BySignature,
	}
	plan.Pin(&o)
	o.Budget = o.Budget.Narrowed(run.Budget(sub.Budget))
	claim := &store.Claim{Binding: binding, Term: term}
	claim.Binding.RunID = req.ID
	if sub.Thread != "" {
		var unlock func()
		if claim.Thread, unlock, err = a.Threads.Join(ctx, &o, sub.Thread, sub.RequireIdle); err != nil {
			if busy, ok := errors.AsType[*api.Error](err); ok && busy.Code == api.CodeThreadBusy {
				err = a.refuse(ctx, binding, &run.Failure{Code: busy.Code, Message: busy.Message})
			}
			return nil, err
		}
		defer unlock()
	}

	in := redacted(&sub, parsed, plan.Redactor(by.Tenant))
	if in.Identity = remote.Identity; req.Delivers {
		in.ReplyTo, _ = plan.Redactor(by.Tenant).JSON(req.ReplyTo)
	}
	if err := a.askHook(ctx, req, in, binding, plan.Redactor(by.Tenant)); err != nil {
		return nil, err
	}
	first, err := a.Engine.Admit(ctx, o, plan, in, claim)
	if errors.Is(err, store.ErrConflict) && claim.Thread != nil && a.Threads.Moved(ctx, claim.Thread) {
		err = errMoved
	}
	return first, err
}

func redacted(sub *api.Submission, parsed parsedContext, redactor *redact.Redactor) (in run.Admit) {
	in.Task, in.Masked = redactor.Text(sub.Task)
	if len(parsed.keys) > 0 {
		var masked int
		in.Context, masked = redactor.JSON(string(sub.Context))
		in.Masked += masked
	}
	return in
}

func (a *Admitter) askHook(ctx context.Context, req Request, in run.Admit, binding store.Binding, redactor *redact.Redactor) error {
	if a.Hook == nil {
		return nil
	}
	// The hook may spend something, so it is not asked about a run that could not start.
	if err := errors.Join(a.Store.Err(), a.Engine.Room(req.Caller.Tenant)); err != nil {
		return err
	}
	sub := req.Submission
	sub.Task, sub.Context = in.Task, nil
	if in.Context != "" {
		sub.Context = []byte(in.Context)
	}
	verdict := a.Hook(ctx, req.Caller, sub)
	if verdict == nil {
		return nil
	}
	failure := deferred(verdict.Error())
	if coded, ok := errors.AsType[*api.Error](verdict); ok {
		if failure.Message = coded.Message; coded.Code == api.CodeAdmissionRefused {
			failure.Code = coded.Code
		}
	}
	failure.Message, _ = redactor.Text(failure.Message)
	return a.refuse(ctx, binding, failure)
}

func deferred(reason string) *run.Failure {
	return &run.Failure{Code: api.CodeAdmissionDeferred, Message: reason}
}

// refuse binds the key to the request, and to the refusal too if that is for
// good. It returns the error for the client.
func (a *Admitter) refuse(ctx context.Context, binding store.Binding, failure *run.Failure) error {
	if failure.Code == api.CodeAdmissionRefused {
		binding.Refusal = failure
	}
	// A key that is deferred again is bound already.
	if binding.Refusal != nil || binding.Version == 0 {
		if err := a.Store.Do(ctx, func() error { return a.Store.Bind(binding) }); err != nil {
			return err
		}
	}
	return failure.Err()
}
