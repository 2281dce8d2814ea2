package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/store"
)

func rootOf(b byte) store.Root { return keyring.Of(bytes.Repeat([]byte{b}, 32)) }

type named struct{ *ledgertest.Ledger }

func (named) Name() string { return "test" }

// A pair is a source with a store in it, and an empty destination that takes it in several commits.
type pair struct {
	t        *testing.T
	from, to *ledgertest.Disk
	// adjust may change each attempt.
	adjust func(*mover)
}

func newPair(t *testing.T) *pair {
	p := &pair{t: t, from: ledgertest.New(), to: ledgertest.New(), adjust: func(*mover) {}}
	p.to.Limits.MaxValue, p.to.Limits.MaxBatch = 1024, 25_000
	p.starts(p.from, "")
	for i := range 300 {
		p.put(p.from, fmt.Sprintf("%c/\x00\xff%03d", "emz"[i%3], i), strings.Repeat("v", i%2*500))
	}
	return p
}

func (p *pair) copy() (api.LedgerCopy, error) {
	job := mover{From: named{p.from.Connect()}, To: named{p.to.Connect()}, FromRoot: rootOf(1), ToRoot: rootOf(1), Carry: func() error { return nil }}
	p.adjust(&job)
	return job.run(p.t.Context())
}

func (p *pair) write(d *ledgertest.Disk, txn abi.Txn) {
	if _, err := d.Connect().Commit(p.t.Context(), []abi.Txn{txn}); err != nil {
		p.t.Fatal(err)
	}
}

func (p *pair) put(d *ledgertest.Disk, key, value string) {
	p.write(d, abi.Txn{Puts: []abi.Put{{Key: []byte(key), Value: []byte(value)}}})
}

func (p *pair) remove(d *ledgertest.Disk, key string) {
	p.write(d, abi.Txn{Deletes: [][]byte{[]byte(key)}})
}

func (p *pair) contents(d *ledgertest.Disk) map[string]string {
	all := map[string]string{}
	page, err := d.Connect().Scan(p.t.Context(), abi.Scan{Limit: 10_000})
	if err != nil || page.More {
		p.t.Fatal(err, page.More)
	}
	for _, e := range page.Entries {
		all[string(e.Key)] = string(e.Value)
	}
	return all
}

func start(ctx context.Context, l store.Ledger, useRoot func()) error {
	st, err := store.Open(ctx, l, func(bool) (store.Root, error) { useRoot(); return rootOf(1), nil }, slog.New(slog.DiscardHandler))
	if err == nil {
		st.Close(ctx)
	}
	return err
}

// starts checks that a host can open a disk, or else that its error has the words.
func (p *pair) starts(d *ledgertest.Disk, words string) {
	p.t.Helper()
	p.fails(start(p.t.Context(), d.Connect(), func() {}), words)
}

func (p *pair) fails(err error, words string) {
	p.t.Helper()
	if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
		p.t.Fatalf("got the error %v, want %q", err, words)
	}
}

// finishes copies, and checks that the destination then has just what the source had, and that the source has lost nothing.
func (p *pair) finishes(want map[string]string) api.LedgerCopy {
	p.t.Helper()
	report, err := p.copy()
	p.fails(err, "")
	got, kept := p.contents(p.to), p.contents(p.from)
	delete(got, store.ReceiptKey)
	kept[store.HeaderKey] = kept[store.KeptHeaderKey]
	delete(kept, store.KeptHeaderKey)
	if !maps.Equal(got, want) || !maps.Equal(kept, want) || report.Entries != int64(len(want)-1) {
		p.t.Fatalf("of %d entries, the destination has %d and the source %d, or they differ: %+v", len(want), len(got), len(kept), report)
	}
	p.starts(p.to, "")
	p.starts(p.from, "holdfast ledger revive")
	return report
}

// cut stops a copy after two batches.
func (p *pair) cut() {
	p.t.Helper()
	p.to.InjectAfter(2, ledgertest.DieAfter)
	_, err := p.copy()
	p.fails(err, "the same command goes on")
}

// untouched checks that a copy fails, and sends no commit to either side.
func (p *pair) untouched(words string) error {
	p.t.Helper()
	before := p.from.Commits() + p.to.Commits()
	_, err := p.copy()
	if p.fails(err, words); p.from.Commits()+p.to.Commits() != before {
		p.t.Fatal("a ledger was written to")
	}
	return err
}

func TestACopyThatIsCutAtAnyCommitGoesOn(t *testing.T) {
	whole := newPair(t)
	whole.finishes(whole.contents(whole.from))
	commits := whole.to.Commits()
	if commits < 5 {
		t.Fatalf("the copy took only %d commits", commits)
	}
	for _, fault := range []ledgertest.Fault{ledgertest.Refuse, ledgertest.LoseReply, ledgertest.Delay, ledgertest.DieBefore, ledgertest.DieAfter} {
		// The last round is for the source's one commit.
		for n := range commits + 1 {
			t.Run(fmt.Sprint(fault, n), func(t *testing.T) {
				p := newPair(t)
				want := p.contents(p.from)
				if n == commits {
					p.from.Inject(fault)
				} else {
					p.to.InjectAfter(n, fault)
				}
				_, err := p.copy()
				p.fails(err, "unfinished")
				if start(t.Context(), p.from.Copy().Connect(), func() {}) == nil && len(p.contents(p.to)) > 0 {
					p.starts(p.to, "has not finished")
				}
				if fault == ledgertest.Delay {
					// The late commit lands under the next attempt, which may lose to it.
					_, _ = p.copy()
				}
				p.finishes(want)
			})
		}
	}
}

func TestAResumedCopyFollowsASourceThatHasChanged(t *testing.T) {
	p := newPair(t)
	p.cut()
	p.starts(p.from, "")
	there := len(p.contents(p.to)) - 1
	p.remove(p.from, "e/\x00\xff000")
	p.put(p.from, "e/\x00\xff003", "changed")
	p.put(p.from, "a/new", "")
	if r := p.finishes(p.contents(p.from)); !r.Resumed || r.Removed != 1 || r.Written != int64(300-there+2) {
		t.Errorf("with %d entries there already, got %+v", there, r)
	}
}

func TestALateCommitOfAnEarlierAttemptCannotLand(t *testing.T) {
	p := newPair(t)
	var want map[string]string
	// A second attempt runs to its end while the first holds a page that is out of date.
	p.adjust = func(*mover) {
		p.adjust = func(*mover) {}
		p.to.AfterRead = func([]abi.Entry) {
			if p.to.Commits() > 0 {
				p.to.AfterRead = nil
				p.put(p.from, "e/\x00\xff003", "changed")
				want = p.contents(p.from)
				p.finishes(want)
			}
		}
	}
	_, err := p.copy()
	p.fails(err, "another copy has written")
	p.finishes(want)
}

func TestVerificationFindsEachKindOfDifference(t *testing.T) {
	for name, spoil := range map[string]func(*pair){
		"lost":    func(p *pair) { p.remove(p.to, "z/\x00\xff299") },
		"altered": func(p *pair) { p.put(p.to, "m/\x00\xff001", strings.Repeat("w", 500)) },
		"extra":   func(p *pair) { p.put(p.to, "zz", "") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			p.adjust = func(j *mover) {
				j.Progress = func(at api.CopyProgress) {
					if at.Phase == api.CopyVerifying && at.Entries == 0 {
						spoil(p)
					}
				}
			}
			_, err := p.copy()
			p.fails(err, "the two sides differ")
			p.starts(p.from, "")
			p.starts(p.to, "has not finished")
			p.adjust = func(*mover) {}
			p.finishes(p.contents(p.from))
		})
	}
}

func TestRefusalsTouchNothing(t *testing.T) {
	for words, prepare := range map[string]func(*pair){
		"already holds data":          func(p *pair) { p.put(p.to, "theirs", "") },
		"any host or command":         func(p *pair) { p.starts(p.to, "") },
		"give an empty database":      func(p *pair) { p.to = p.from },
		"unfinished copy of another":  func(p *pair) { p.cut(); p.from = newPair(p.t).from },
		"the source: it is the desti": func(p *pair) { p.cut(); p.from, p.to = p.to, ledgertest.New() },
		"moved to another":            func(p *pair) { p.finishes(p.contents(p.from)); p.to = ledgertest.New() },
		"moved to another destination": func(p *pair) {
			p.cut()
			abandoned := p.to
			p.to = ledgertest.New()
			p.finishes(p.contents(p.from))
			p.to = abandoned
		},
		"holds no Holdfast store":   func(p *pair) { p.from = ledgertest.New() },
		"not durable":               func(p *pair) { p.to.Limits.Durable = false },
		"a value of 1025 bytes":     func(p *pair) { p.put(p.from, "zz", strings.Repeat("v", 1025)) },
		"a key of 600 bytes":        func(p *pair) { p.from.Limits.MaxKey = 600; p.put(p.from, strings.Repeat("z", 600), "") },
		"made with another root":    func(p *pair) { p.adjust = func(j *mover) { j.FromRoot = rootOf(2) } },
		"a root key that does not ": func(p *pair) { p.adjust = func(j *mover) { j.ToRoot = rootOf(2) } },
	} {
		t.Run(words, func(t *testing.T) {
			p := newPair(t)
			prepare(p)
			if err := p.untouched(words); !errors.Is(err, ErrRefused) {
				t.Errorf("%v is no refusal", err)
			}
		})
	}
}

func TestAFinishedCopyIsNotMadeAgain(t *testing.T) {
	p := newPair(t)
	want := p.contents(p.from)
	first := p.finishes(want)
	p.put(p.to, "e/\x00\xff003", "a host's work")
	_ = p.untouched("")
	if again, _ := p.copy(); !again.AlreadyDone || again.Written != 0 || !again.FinishedAt.Equal(first.FinishedAt) {
		t.Errorf("got %+v after %+v", again, first)
	}

	for _, retired := range []bool{true, false} {
		revived, err := revive(t.Context(), named{p.from.Connect()}, func() error { return nil })
		if err != nil || revived != retired || !maps.Equal(p.contents(p.from), want) {
			t.Fatalf("revived: %v, %v", revived, err)
		}
	}
	_ = p.untouched("already holds data")
}

func TestNeitherSideOpensUntilTheFilesAreCarried(t *testing.T) {
	p := newPair(t)
	want := p.contents(p.from)
	p.adjust = func(j *mover) { j.Carry = func() error { return errors.New("the disk is full") } }
	_, err := p.copy()
	p.fails(err, "the disk is full")
	p.starts(p.from, "run that command again")
	p.starts(p.to, "has not finished")
	p.adjust = func(*mover) {}
	p.finishes(want)
}

func TestAHostAndACopyThatBothFindTheDestinationEmpty(t *testing.T) {
	t.Run("the copy writes first", func(t *testing.T) {
		p := newPair(t)
		p.fails(start(t.Context(), p.to.Connect(), p.cut), "has not finished")
		p.finishes(p.contents(p.from))
	})
	t.Run("the host writes first", func(t *testing.T) {
		p := newPair(t)
		p.adjust = func(j *mover) { j.Progress = func(api.CopyProgress) { p.starts(p.to, "") } }
		_, err := p.copy()
		p.fails(err, "a host or another copy")
		p.starts(p.from, "")
		p.starts(p.to, "")
		if got := len(p.contents(p.to)); got != 1 {
			t.Errorf("the host's ledger has %d entries", got)
		}
	})
}

func TestASharedSourceMustHaveNoHosts(t *testing.T) {
	for key, words := range map[string]string{"hm/late": "still has hosts", "a/left by one that has gone": "differ"} {
		p := newPair(t)
		p.from.Limits.Shared = true
		p.put(p.from, "hm/early", "")
		_ = p.untouched("still has hosts")
		p.remove(p.from, "hm/early")

		// A host gets in behind the verification.
		p.adjust = func(j *mover) {
			j.Progress = func(at api.CopyProgress) {
				if at.Phase == api.CopyVerifying && at.Entries > 0 {
					p.put(p.from, key, "")
				}
			}
		}
		want := p.contents(p.from)
		_, err := p.copy()
		p.fails(err, words)
		p.starts(p.to, "has not finished")
		p.adjust = func(*mover) {}
		if key == "hm/late" {
			_ = p.untouched("ledger revive")
		}
		p.remove(p.from, key)
		p.finishes(want)
	}
}

func TestASourcesHostsAreFoundBeforeTheDestinationIsOpened(t *testing.T) {
	p := newPair(t)
	p.from.Limits.Shared = true
	p.put(p.from, "hm/killed", "")
	p.adjust = func(j *mover) { j.To.(named).Kill() }
	_ = p.untouched("still has hosts")
}

// It has opened the store, and so passed the notice's usual check, but is no member yet.
func TestAHostThatIsStillStartingCannotJoinARetiredSource(t *testing.T) {
	for _, retired := range []string{"before it reads the header", "after it has read the header"} {
		p := newPair(t)
		p.from.Limits.Shared = true
		l := &interrupted{Ledger: p.from.Connect()}
		st, err := store.Open(t.Context(), l, func(bool) (store.Root, error) { return rootOf(1), nil }, slog.New(slog.DiscardHandler))
		p.fails(err, "")
		defer st.Close(t.Context())

		var copyErr error
		move := func() { _, copyErr = p.copy() }
		if l.beforeCommit = move; strings.HasPrefix(retired, "before") {
			l.beforeCommit = nil
			move()
		}
		_, err = st.Join(store.Member{Host: "late"})
		p.fails(copyErr, "")
		p.fails(err, "it was retired")
	}
}

type interrupted struct {
	*ledgertest.Ledger
	beforeCommit func()
}

func (l *interrupted) Commit(ctx context.Context, txns []abi.Txn) ([]abi.TxnResult, error) {
	if l.beforeCommit != nil {
		l.beforeCommit()
	}
	return l.Ledger.Commit(ctx, txns)
}
