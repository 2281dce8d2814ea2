package service

import (
	"bytes"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/run"
)

// forbid fails the test if a text is ever committed.
func (f *fleet) forbid(text string) {
	observe := f.disk.Observe
	f.disk.Observe = func(txn abi.Txn) {
		observe(txn)
		for _, put := range txn.Puts {
			if bytes.Contains(put.Value, []byte(text)) {
				f.t.Errorf("%q reached the ledger under %q", text, put.Key)
			}
		}
	}
}

func TestAHostThatMissedASecretCatchesUpBeforeItMasks(t *testing.T) {
	ctx := context.Background()
	for name, request := range map[string]func(h *simHost, id string){
		"title":  func(h *simHost, _ string) { _, _ = h.RenameThread(ctx, operator, "chat", tenantValue) },
		"shred":  func(h *simHost, _ string) { _, _ = h.Shred(ctx, operator, tenantValue) },
		"answer": func(h *simHost, id string) { _, _ = h.Answer(ctx, operator, id, api.Answer{Text: tenantValue}) },
		"note":   func(h *simHost, id string) { _, _ = h.Resolve(ctx, operator, id, api.Resolution{Note: tenantValue}) },
	} {
		t.Run(name, func(t *testing.T) {
			onFleet(t, func(t *testing.T, f *fleet) {
				id := must(f.on(1).submitTo("a", "chat", "task")).ID
				f.forbid(tenantValue)
				equal(t, "an eviction", f.hosts[1].store.Leave(f.firstHost()), nil)
				must(f.hosts[1].opts.Vault.Set(t.Context(), operator, keyRef, api.SecretValue{Value: tenantValue}))
				// By the time that an order is passed on, the host has a new term.
				f.hosts[0].opts.Authorize = func(_ context.Context, access api.Access) error {
					if access.RunID != "" {
						time.Sleep(3 * simPoll)
					}
					return nil
				}
				request(f.hosts[0], id)
			})
		})
	}
}

// One host refuses such an order before anything is stored, but a letter is stored first.
func TestNoPartOfAnOrderTakesASecretIntoALetter(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		ctx, id, other := t.Context(), f.calling("ask_user"), f.hosts[1]
		f.forbid(simSecret)
		_, err := other.Answer(ctx, operator, id, api.Answer{Question: simSecret, Text: "ask_user"})
		equal(t, "the answer", api.CodeOf(err), api.CodeWrongState)
		_, err = other.Resolve(ctx, operator, id, api.Resolution{Effect: simSecret, Decision: simSecret})
		equal(t, "the decision", api.CodeOf(err), api.CodeWrongState)
	})
}

func TestAChangeOfAgentsThatLostItsReplyDoesNotUndoALaterOne(t *testing.T) {
	set := func(h *simHost, there bool) (err error) {
		if !there {
			return h.RemoveAgent(context.Background(), "acme", "new")
		}
		_, err = h.AddAgent(context.Background(), "acme", "new", config.Agent{Provider: "model"})
		return err
	}
	for _, there := range []bool{false, true} {
		onFleet(t, func(t *testing.T, f *fleet) {
			equal(t, "the first change", set(f.hosts[1], there), nil)
			synctest.Wait()
			f.disk.Inject(ledgertest.AwayAfter)
			equal(t, "the second", api.CodeOf(set(f.hosts[0], !there)), api.CodeStorageFailed)
			equal(t, "the third", set(f.hosts[1], there), nil)
			f.hosts[0].ledger.SetAway(false)
			f.pass(simLease)
			_, err := f.hosts[0].Agent(t.Context(), operator, "new")
			equal(t, "the agent is there", err == nil, there)
		})
	}
}

func TestAHostOnStandbyLeavesAnOrphanToOneThatCanRunIt(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.shutDown(2)
		f.standby = true
		f.bringUp(2, nil)
		id := f.calling("ask_user")
		f.shutDown(0)
		equal(t, "answered", must(f.hosts[2].Answer(t.Context(), operator, id, api.Answer{Text: "ask_user"})).State, api.Running)
		f.shutDown(1)
		equal(t, "cancelled, with no other host", must(f.hosts[2].Cancel(t.Context(), operator, id)).State, api.Cancelled)
	})
}

// A child that has ended is not taken over, and nothing polls it once its root is.
func TestAWaitHearsOfAChildThatEndedJustBeforeATakeover(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		root := f.on(0).mustBegin("task").ID
		f.play(answer{kind: "tools", calls: []abi.Part{toolCall("delegate", "x", "b")}})
		var child string
		f.with(func(j *judge) {
			for id, r := range j.runs {
				if r.head.Parent == root {
					child = id
				}
			}
		})
		waited := make(chan api.Run, 1)
		go func() { waited <- must(f.hosts[1].Get(t.Context(), operator, child, time.Minute)) }()
		synctest.Wait()
		f.play(answer{})
		f.shutDown(0)
		must(f.hosts[1].Pause(t.Context(), operator, root))
		equal(t, "the wait", (<-waited).State, api.Succeeded)
	})
}

// A change holds its lock until its write has been settled, which is after the outage.
func TestNoRequestWaitsBehindAChangeThatAnOutageHoldsUp(t *testing.T) {
	fork := func(ctx context.Context, h *simHost, name string) error {
		_, err := h.roster.Fork(ctx, operator, "a", name, run.Span{})
		return err
	}
	set := func(ctx context.Context, h *simHost, name string) error {
		_, err := h.opts.Vault.Set(ctx, operator, api.SecretRef{Name: name}, api.SecretValue{Value: tenantValue})
		return err
	}
	catchUp := func(ctx context.Context, h *simHost) error { return h.peers.CatchUp(ctx) }
	for name, test := range map[string]struct {
		change  func(ctx context.Context, h *simHost, name string) error
		request func(ctx context.Context, h *simHost) error
	}{
		"catching up with agents":    {fork, catchUp},
		"catching up with the vault": {set, catchUp},
		"a deletion's look for forks": {fork, func(ctx context.Context, h *simHost) error {
			_, err := h.roster.ForkWith(ctx, operator.Tenant, "thread", 1)
			return err
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onFleet(t, func(t *testing.T, f *fleet) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				equal(t, "another host's change", test.change(ctx, f.hosts[1], "one"), nil)
				f.disk.SetFull(true)
				equal(t, "this host's change", api.CodeOf(test.change(ctx, f.hosts[0], "two")), api.CodeStorageFailed)
				equal(t, "the request", api.CodeOf(test.request(ctx, f.hosts[0])), api.CodeStorageFailed)

				f.disk.SetFull(false)
				f.pass(simLease)
				equal(t, "the request after the outage", test.request(t.Context(), f.hosts[0]), nil)
			})
		})
	}
}
