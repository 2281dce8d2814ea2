// Package admit turns a submission into a run, once: it binds each idempotency
// key to one request, and answers every repeat from that binding.
package admit

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/engine"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/roster"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// An Admitter is safe for concurrent use.
type Admitter struct {
	Store  *store.Store
	Roster *roster.Roster
	Engine *engine.Engine
	Limits config.Limits
	// Hook is the embedder's admission policy. It may be nil.
	Hook func(context.Context, api.Caller, api.Submission) error

	locks keyLocks
}

// A Request is a submission and its circumstances.
type Request struct {
	Caller     api.Caller
	Submission api.Submission
	// ID is for the run, if the key is new.
	ID string
	// Tracked lists the run as pending until its result is collected.
	Tracked bool
	// Confirmed: the operator has confirmed writes in advance. Unlike the
	// client's own confirmation, that is no part of the request's digest.
	Confirmed bool
}

// Submit returns the id of the key's run, and its first commit if this call admitted it.
func (a *Admitter) Submit(ctx context.Context, req Request) (id string, first *store.Commit, err error) {
	sub := &req.Submission
	parsed, err := parse(sub, a.Limits.JSONDepth)
	if err != nil {
		return "", nil, err
	}
	keyID := a.Store.Digest("key", req.Caller.Tenant, req.Caller.Subject, "submit", sub.Agent, sub.Key)
	digest := a.Store.Digest("submit", sub.Agent, sub.Task, parsed.canonical, sub.Thread, strconv.FormatBool(sub.ConfirmWrites))

	// The lock spares the hook and the ledger a race between duplicates. It is
	// the check in the commit that admits only one.
	unlock, err := a.locks.lock(ctx, string(keyID))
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
		if first, err = a.admit(ctx, req, parsed, binding); !errors.Is(err, store.ErrConflict) {
			return req.ID, first, err
		}
		if now, err := a.Store.Binding(ctx, keyID); err == nil && now.Version == binding.Version {
			return "", nil, api.Errorf(api.CodeAgentSealed, "agent %q is sealed in the ledger, and will not run again", sub.Agent)
		}
	}
}

func (a *Admitter) admit(ctx context.Context, req Request, parsed parsedContext, binding store.Binding) (*store.Commit, error) {
	by, sub := req.Caller, req.Submission
	agent, err := a.Roster.Active(by.Tenant, sub.Agent)
	if err != nil {
		return nil, err
	}
	if err := check(&req, parsed, &agent.Info, &a.Limits); err != nil {
		return nil, err
	}

	// Held from here, the plugin cannot go between the hook's verdict and the commit.
	if !agent.Plan.Plugin.Retain() {
		return a.admit(ctx, req, parsed, binding)
	}
	defer agent.Plan.Plugin.Release()
	redactor := agent.Plan.Redactor()
	if err := agent.Plan.Plugin.Ready(ctx); err != nil {
		return nil, a.refuse(ctx, binding, fmt.Errorf("the agent's provider will not load: %s", err.Error()), redactor)
	}
	var in run.Admit
	in.Task, in.Masked = redactor.Text(sub.Task)
	if len(parsed.keys) > 0 {
		var masked int
		in.Context, masked = redactor.JSON(string(sub.Context))
		in.Masked += masked
	}

	if a.Hook != nil {
		// The hook may spend something, so it is not asked about a run that could not start.
		if err := errors.Join(a.Store.Err(), a.Engine.Room(by.Tenant)); err != nil {
			return nil, err
		}
		sub.Task, sub.Context = in.Task, nil
		if in.Context != "" {
			sub.Context = []byte(in.Context)
		}
		if verdict := a.Hook(ctx, by, sub); verdict != nil {
			return nil, a.refuse(ctx, binding, verdict, redactor)
		}
	}

	binding.RunID = req.ID
	return a.Engine.Admit(ctx, run.Origin{
		ID: req.ID, Tenant: by.Tenant, Subject: by.Subject, Role: by.Role, ByToken: by.ByToken,
		Agent: sub.Agent, Lineage: agent.Info.Lineage, Key: binding.ID, Tracked: req.Tracked,
	}, agent.Plan, in, binding)
}

// refuse binds the key to the hook's verdict, and returns the error for the client.
func (a *Admitter) refuse(ctx context.Context, binding store.Binding, verdict error, redactor *redact.Redactor) error {
	failure := &run.Failure{Code: api.CodeAdmissionDeferred, Message: verdict.Error()}
	if coded, ok := errors.AsType[*api.Error](verdict); ok {
		failure.Message = coded.Message
		if coded.Code == api.CodeAdmissionRefused {
			failure.Code, binding.Refusal = coded.Code, failure
		}
	}
	failure.Message, _ = redactor.Text(failure.Message)
	// A key that is deferred again is bound already.
	if binding.Refusal != nil || binding.Version == 0 {
		if err := a.Store.Do(ctx, func() error { return a.Store.Bind(binding) }); err != nil {
			return err
		}
	}
	return failure.Err()
}
