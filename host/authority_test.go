package host_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestAuthorityIsCheckedBeforeEachEffect(t *testing.T) {
	f := newFixture(t)
	var allowed atomic.Bool
	f.opts.Authorize = func(_ context.Context, a api.Access) error {
		if a.Action == api.ActionEffect && a.Tool == "charge" && a.Caller == client && !allowed.Load() {
			return errors.New("no charges with " + secret)
		}
		return nil
	}
	ops := f.open()
	id := f.submit(f.host.As(client), "helper", "charge").ID
	if run := f.wait(ops, id, api.Paused); run.Note != "not authorized: no charges with [REDACTED]" {
		t.Errorf("the note is %q", run.Note)
	}
	// It is the submitter's authority that counts, not that of whoever resumes.
	if run, err := ops.Resume(t.Context(), id); err != nil || run.State != api.Paused || len(f.got(toolPath)) != 0 {
		t.Fatalf("got %+v, %v, and %d tool calls", run, err, len(f.got(toolPath)))
	}

	allowed.Store(true)
	if _, err := ops.Resume(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	if run := f.wait(ops, id, api.Succeeded); run.Output != toolResult || run.Usage.ModelCalls != 2 {
		t.Errorf("got %+v", run)
	}
}

func TestAuthorityIsCheckedWhenOutputIsReleased(t *testing.T) {
	f := newFixture(t)
	var withdrawn atomic.Bool
	f.opts.Authorize = func(_ context.Context, a api.Access) error {
		if a.Action == api.ActionRead && withdrawn.Load() {
			return errors.New("withdrawn")
		}
		return nil
	}
	c := f.open()
	release := f.hold(modelPath)
	id := f.submit(c, "helper", "private").ID

	var last error
	for e, err := range c.Events(t.Context(), id, 0) {
		if last = err; e.Type == api.EventModelCalled {
			withdrawn.Store(true)
			release()
		} else if e.Type == api.EventText {
			t.Error("text was streamed after authority was withdrawn")
		}
	}
	refused(t, last, api.CodeForbidden)
	_, err := c.Wait(t.Context(), id)
	refused(t, err, api.CodeForbidden)
	// A submission that took effect is acknowledged, new or not, but shows nothing.
	for _, task := range []string{"private", "new"} {
		if run := f.submit(c, "helper", task); !run.Withheld || run.Output != "" || run.ID == "" {
			t.Errorf("got %+v", run)
		}
	}
	if page, err := c.List(t.Context(), api.Filter{}); err != nil || len(page.Runs) != 0 {
		t.Errorf("the list is %+v, %v", page, err)
	}
}

func TestHalfFilledCallerIsRefused(t *testing.T) {
	f := newFixture(t)
	id := f.submit(f.open(), "echo", "hello").ID
	for _, caller := range []api.Caller{
		{Tenant: "acme", Subject: "x"},
		{Tenant: "acme", Subject: "x", Role: "root"},
		{Tenant: "acme", Role: api.RoleAdmin},
		{Tenant: "acme/x", Subject: "x", Role: api.RoleAdmin},
	} {
		_, err := f.host.As(caller).Get(t.Context(), id)
		refused(t, err, api.CodeForbidden)
		_, err = f.host.As(caller).List(t.Context(), api.Filter{})
		refused(t, err, api.CodeForbidden)
	}
}

func TestWithdrawnGrantPausesTheRunUntilItIsBack(t *testing.T) {
	for name, tc := range map[string]struct {
		withdraw func(*config.Config)
		note     string
	}{
		"token": {func(c *config.Config) { c.Tokens = nil }, `token "ops"`},
		"provider": {func(c *config.Config) {
			c.Agents = nil
			delete(c.Providers, "model")
		}, `provider "model"`},
		"tool": {func(c *config.Config) { c.Agents, c.Tools = nil, nil }, `tool "charge" is no longer in`},
		"agent's tool": {func(c *config.Config) {
			c.Agents = map[string]config.Agent{"helper": {Provider: "model"}}
		}, `tools of agent "helper"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.opts.Standby = true
			f.open()
			byToken := operator
			byToken.ByToken = true
			id := f.submit(f.host.As(byToken), "helper", "charge").ID

			whole := f.cfg.WithDefaults()
			tc.withdraw(&f.cfg)
			f.opts.Standby = false
			if run := f.wait(f.open(), id, api.Paused); !strings.Contains(run.Note, tc.note) || len(f.got(toolPath)) != 0 {
				t.Errorf("the note is %q, after %d tool calls", run.Note, len(f.got(toolPath)))
			}
			f.cfg = whole
			f.wait(f.open(), id, api.Succeeded)
		})
	}
}

func TestRemovingAnAgentGivesNoToolBack(t *testing.T) {
	f := newFixture(t)
	f.opts.Standby = true
	id := f.submit(f.open(), "helper", "charge").ID
	f.opts.Standby = false
	f.agent("helper", func(a *config.Agent) { a.Tools = nil })
	f.wait(f.open(), id, api.Paused)
	delete(f.cfg.Agents, "helper")
	f.wait(f.open(), id, api.Paused)
}
