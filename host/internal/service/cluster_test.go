package service

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// head is as the ledger has it.
func (f *fleet) head(id string) (h run.Head) {
	f.with(func(j *judge) { h = j.runs[id].head })
	return h
}

func (f *fleet) firstHost() string { return must(f.hosts[0].peers.Term()).Host }

// calling begins a run on the first host, and brings it to a call of a tool.
func (f *fleet) calling(tool string) string {
	id := f.on(0).mustBegin(tool).ID
	f.play(answer{kind: "tools", calls: []abi.Part{toolCall(tool, tool, "")}})
	return id
}

// outlast cuts a host off until the others have its runs.
func (f *fleet) outlast(i int) {
	f.hosts[i].ledger.SetAway(true)
	f.pass(simLease + 3*time.Second)
}

func TestADeadHostsRunsGoOnAfterItsLease(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		once := f.calling("once")
		thinking, dead := f.mustBegin("thinking").ID, f.firstHost()
		f.kill(0)
		f.pass(simLease - time.Second)
		equal(t, "the owner within the lease", f.head(thinking).Owner, dead)
		f.pass(4 * time.Second)
		equal(t, "attempt and fence", [2]int{f.head(thinking).Attempt, int(f.head(thinking).Fence)}, [2]int{2, 2})
		equal(t, "a run that had a once call in flight", f.head(once).State, api.Unknown)
	})
}

func TestAStopOrARestartHandsOverWithNoLease(t *testing.T) {
	for name, end := range map[string]func(*fleet){
		run.NoteShutdown: func(f *fleet) { f.shutDown(0) },
		run.NoteCrash:    func(f *fleet) { dir := f.hosts[0].dir; f.kill(0); f.bringUp(0, dir) },
	} {
		onFleet(t, func(t *testing.T, f *fleet) {
			id := f.on(0).mustBegin("task").ID
			end(f)
			f.pass(2 * simPoll)
			equal(t, "the attempt after a "+name, f.head(id).Attempt, 2)
			equal(t, "the note", f.head(id).Note, name)
		})
	}
}

func TestAnOutageOfTheLedgerEvictsNobody(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("once")
		for _, away := range []bool{true, false} {
			for _, h := range f.hosts {
				h.ledger.SetAway(away)
				f.pass(1100 * time.Millisecond)
			}
			// The last to go, who saw the others fall silent, is the first back.
			slices.Reverse(f.hosts)
			f.pass(5 * simLease)
		}
		f.play(answer{kind: "finish"}, answer{})
		equal(t, "the run", [2]any{f.head(id).State, f.head(id).Fence}, [2]any{api.Succeeded, uint64(1)})
	})
}

// The store is the last line: it refuses the commit whatever the host believes.
func TestTheLedgerRefusesATermThatHasEnded(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id, victim := f.on(0).mustBegin("task").ID, f.firstHost()
		if err := f.hosts[1].store.Leave(victim); err != nil {
			t.Fatal(err)
		}
		_, err := f.begin(t.Context(), "late")
		equal(t, "an admission", api.CodeOf(err), api.CodeStorageFailed)
		f.pass(3 * simPoll)
		equal(t, "the attempt under the next owner", f.head(id).Attempt, 2)
		equal(t, "the host has a new name", f.firstHost() != victim, true)
		f.on(0).mustBegin("late")
	})
}

func TestTheLedgerRefusesTheTakeoverOfAMembersRun(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.on(0).mustBegin("task")
		st := f.hosts[1].store
		_, err := st.TakeOver(must(f.hosts[1].peers.Term()), must(st.Unfinished(t.Context())))
		equal(t, "the takeover", err, store.ErrConflict)
	})
}

// Nothing polls a run that is driven here, and a run that waits commits nothing more.
func TestAWaitHearsWhatTheLastOwnerCommittedBeforeATakeover(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.on(0).mustBegin("task").ID
		waited := make(chan api.Run, 1)
		go func() { waited <- must(f.hosts[1].Get(t.Context(), operator, id, time.Hour)) }()
		synctest.Wait()
		f.play(answer{kind: "tools", calls: []abi.Part{toolCall("ask_user", "x", "")}})
		f.shutDown(0)
		// An order takes the run over before the next poll.
		_, err := f.hosts[1].Resolve(t.Context(), operator, id, api.Resolution{})
		equal(t, "the order", api.CodeOf(err), api.CodeWrongState)
		equal(t, "the wait", (<-waited).State, api.Waiting)
	})
}

func TestAHostThatWakesSendsNothingThatItHadCommitted(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.on(0).mustBegin("task").ID
		// The intent lands, and the host is cut off before it hears so.
		f.disk.Inject(ledgertest.AwayAfter)
		f.play(answer{kind: "tools", calls: []abi.Part{toolCall("once", "x", "")}})
		f.pass(simLease + 3*time.Second)
		equal(t, "the run", f.head(id).State, api.Unknown)
		f.hosts[0].ledger.SetAway(false)
		f.pass(simLease)
		f.with(func(j *judge) { equal(t, "intents and sends", [2]int{len(j.intents), len(j.sends)}, [2]int{1, 0}) })
	})
}

func TestAHostThatWasCutOffTakesNoRunForDamaged(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("ask_user")
		// The host is cut off once the order is let in, and before it has replayed the run.
		var reads atomic.Int64
		f.disk.AfterRead = func([]abi.Entry) {
			if reads.Add(1) == 2 {
				f.hosts[0].ledger.SetAway(true)
			}
		}
		_, err := f.hosts[0].Pause(t.Context(), operator, id)
		equal(t, "the pause", api.CodeOf(err), api.CodeStorageFailed)
		f.outlast(0)
		must(f.hosts[1].Answer(t.Context(), operator, id, api.Answer{Text: "ask_user"}))
		f.hosts[0].ledger.SetAway(false)
		f.pass(simLease)
		equal(t, "the run, on the host that lost it", f.on(0).codeOfGet(id), "")
	})
}

func TestAnyHostGivesOrders(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		ctx, id, other := t.Context(), f.calling("ask_user"), f.hosts[1]
		equal(t, "paused", must(other.Pause(ctx, operator, id)).State, api.Paused)
		equal(t, "resumed", must(other.Resume(ctx, operator, id)).State, api.Waiting)
		_, err := other.Resolve(ctx, operator, id, api.Resolution{Decision: api.DecideFail})
		equal(t, "a refusal", api.CodeOf(err), api.CodeWrongState)
		equal(t, "answered", must(other.Answer(ctx, operator, id, api.Answer{Text: "ask_user"})).State, api.Running)
		equal(t, "cancelled", must(other.Cancel(ctx, operator, id)).State, api.Cancelled)
		f.pass(simPoll)
		equal(t, "the model call goes on", f.takeWaiting() != nil, false)
		equal(t, "the fence", f.head(id).Fence, 1)
		equal(t, "letters left", len(f.keysUnder("i/")), 0)
	})
}

func TestALongOrderLeavesNothingInTheMail(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("ask_user")
		f.disk.Observe, f.judge.away = nil, true
		must(f.hosts[1].Answer(t.Context(), operator, id, api.Answer{Text: strings.Repeat("long ", 50_000)}))
		f.pass(simPoll)
		equal(t, "letters and chunks left", len(f.keysUnder("i/"))+len(f.keysUnder("c/i/")), 0)
	})
}

func TestAnOrderToADeadOwnerWaitsForTheTakeover(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("ask_user")
		f.kill(0)
		equal(t, "answered", must(f.hosts[1].Answer(t.Context(), operator, id, api.Answer{Text: "ask_user"})).State, api.Running)
	})
}

// Were it passed on again, it could answer the run's next question.
func TestAnOrderThatMayHaveBeenCarriedOutIsNotRepeated(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("ask_user")
		observe := f.disk.Observe
		f.disk.Observe = func(txn abi.Txn) {
			if observe(txn); len(txn.Puts) > 0 && strings.HasPrefix(string(txn.Puts[0].Key), "e/") {
				go f.hosts[0].ledger.Kill()
			}
		}
		f.disk.Latency = time.Millisecond
		_, err := f.hosts[1].Answer(t.Context(), operator, id, api.Answer{Text: "ask_user"})
		equal(t, "the answer", api.CodeOf(err), api.CodeStorageFailed)
	})
}

func TestAnyHostWaitsAndStreams(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.on(0).mustBegin("task").ID
		var waited api.Run
		var offsets []int64
		var readers sync.WaitGroup
		readers.Go(func() { waited = must(f.hosts[1].Get(t.Context(), operator, id, time.Hour)) })
		readers.Go(func() {
			equal(t, "the stream's end", f.hosts[2].Follow(t.Context(), operator, id, 0, func(events []api.Event) error {
				for _, e := range events {
					offsets = append(offsets, e.Offset)
				}
				return nil
			}), nil)
		})
		f.play(answer{kind: "text"})
		f.shutDown(0)
		f.pass(2 * simPoll)
		began := time.Now()
		f.play(answer{kind: "text"}, answer{})
		readers.Wait()
		equal(t, "the output", waited.Output, "xdone")
		equal(t, "it came within a poll", time.Since(began) <= simPoll, true)
		equal(t, "events, and the last offset", [2]int64{int64(len(offsets)), offsets[len(offsets)-1]}, [2]int64{waited.Events, waited.Events})
	})
}

func TestAWaitEndsIfAnotherHostDeletesTheRun(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.on(0).mustBegin("task").ID
		ended := make(chan error)
		go func() { _, err := f.hosts[1].Get(t.Context(), operator, id, time.Hour); ended <- err }()
		synctest.Wait()
		f.play(answer{})
		must(f.hosts[0].Delete(t.Context(), operator, id))
		equal(t, "the wait", api.CodeOf(<-ended), api.CodeRunExpired)
	})
}

func TestAThreadKeepsItsOrderAcrossHosts(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		var ids []string
		for n, host := range []int{0, 1, 2, 1} {
			ids = append(ids, must(f.on(host).submitTo("a", "chat", fmt.Sprint("turn", n))).ID)
		}
		// The end of one in the queue lets nobody past the first.
		must(f.hosts[0].Cancel(t.Context(), operator, ids[1]))
		for _, id := range []string{ids[0], ids[2], ids[3]} {
			f.pass(2 * simPoll)
			f.with(func(*judge) { equal(t, "model calls at once", len(f.waiting), 1) })
			equal(t, "the run whose turn it is", f.head(id).State, api.Running)
			f.play(answer{})
		}
		equal(t, "a follow-up to an idle thread", must(f.on(0).submitTo("a", "chat", "last")).State, api.Running)
	})
}

func TestASealHoldsOnAHostThatHasNotHeardOfIt(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.on(0).mustBegin("task").ID
		if err := f.hosts[1].store.SaveSeal(store.Seal{Tenant: "acme", Agent: "a", At: 1}); err != nil {
			t.Fatal(err)
		}
		_, err := f.on(2).begin(t.Context(), "new")
		equal(t, "an admission", api.CodeOf(err), api.CodeAgentSealed)
		f.play(answer{kind: "tools", calls: []abi.Part{toolCall("once", "x", "")}})
		equal(t, "the run", f.head(id).State, api.Cancelled)
		equal(t, "a read", must(f.hosts[1].Agent(t.Context(), operator, "a")).State, api.AgentSealed)
		for i, h := range f.hosts {
			equal(t, fmt.Sprint("seals in the file of host ", i), bytes.Count(must(os.ReadFile(h.dir.Path(seal.FileName))), []byte("\n")), 1)
		}
	})
}

func TestASealWaitsForADeadHostOnlyIfThatHasItsRuns(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		live, orphan := f.on(0).mustBegin("live").ID, f.on(2).mustBegin("orphan").ID
		f.kill(2)
		began := time.Now()
		must(f.hosts[1].Seal(t.Context(), operator, "b", ""))
		equal(t, "the wait for an agent with no runs", time.Since(began), sealWait)
		must(f.hosts[1].Seal(t.Context(), operator, "a", ""))
		for _, id := range []string{live, orphan} {
			h := f.head(id)
			equal(t, "a run", [3]any{h.State, h.Failure.Code, h.Attempt}, [3]any{api.Cancelled, api.CodeAgentSealed, 1})
		}
	})
}

func TestNoHostShowsASealBeforeTheLedgerHasIt(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.disk.Latency = time.Millisecond
		go func() { must(f.hosts[0].Seal(t.Context(), operator, "a", "")) }()
		synctest.Wait()
		equal(t, "the agent, while its seal is on its way", must(f.hosts[0].describe(operator, "a")).State, api.AgentActive)
		f.pass(sealWait)
	})
}

func TestASealThatFailedReachesTheLedgerBeforeAnyoneIsToldOfIt(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.disk.SetFull(true)
		f.pass(2 * time.Second)
		_, err := f.hosts[0].Seal(t.Context(), operator, "a", "")
		equal(t, "the seal", api.CodeOf(err), api.CodeStorageFailed)
		_, err = f.on(0).begin(t.Context(), "task")
		equal(t, "an admission on that host", api.CodeOf(err), api.CodeStorageFailed)
		f.disk.SetFull(false)
		f.pass(3 * time.Second)
		_, err = f.on(1).begin(t.Context(), "task")
		equal(t, "an admission on another", api.CodeOf(err), api.CodeAgentSealed)
	})
}

func TestOfTwoSealsAtOnceEveryHostKeepsTheSame(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.disk.Latency = time.Millisecond
		reasons := make([]string, len(f.hosts))
		var sealing sync.WaitGroup
		for i, h := range f.hosts {
			sealing.Go(func() { reasons[i] = must(h.Seal(t.Context(), operator, "a", fmt.Sprint(i))).Seal.Reason })
		}
		sealing.Wait()
		equal(t, "different reasons", len(slices.Compact(reasons)), 1)
	})
}

func TestANameIsGivenOnceAcrossHosts(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.disk.Latency = time.Millisecond
		ctx, errs := t.Context(), make([]error, 3)
		var naming sync.WaitGroup
		naming.Go(func() { _, _, errs[0] = f.hosts[0].Fork(ctx, operator, "a", api.NewFork{Name: "new"}) })
		naming.Go(func() { _, _, errs[1] = f.hosts[1].Fork(ctx, operator, "b", api.NewFork{Name: "new"}) })
		naming.Go(func() { _, errs[2] = f.hosts[2].AddAgent(ctx, "acme", "new", config.Agent{Provider: "model"}) })
		naming.Wait()
		equal(t, "refusals", len(slices.DeleteFunc(errs, func(err error) bool { return api.CodeOf(err) != api.CodeNameTaken })), 2)
	})
}

func TestTheLedgerKeepsForksAndAddedAgentsApart(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		st := f.hosts[0].store
		fork := func(name string) error {
			return st.SaveFork(store.Fork{Tenant: "acme", Name: name, Lineage: []string{"a"}}, nil)
		}
		add := func(name string) error { return st.SaveAdded(store.AddedAgent{Tenant: "acme", Name: name}) }
		equal(t, "a fork, then an agent", [2]error{fork("x"), add("x")}, [2]error{nil, store.ErrConflict})
		equal(t, "an agent, then a fork", [2]error{add("y"), fork("y")}, [2]error{nil, store.ErrConflict})
	})
}

func TestAnAddedAgentComesAndGoesOnEveryHost(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		must(f.hosts[0].AddAgent(t.Context(), "acme", "new", config.Agent{Provider: "model"}))
		must(f.on(1).submitTo("new", "", "first"))
		equal(t, "the removal", f.hosts[2].RemoveAgent(t.Context(), "acme", "new"), nil)
		_, err := f.on(1).submitTo("new", "", "second")
		equal(t, "a later run", api.CodeOf(err), api.CodeAgentUnknown)
	})
}

func TestARunWithACallInFlightOnAnotherHostIsKept(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		id := f.calling("once")
		must(f.hosts[1].Cancel(t.Context(), operator, id))
		f.on(1).wantKept(id, "still in flight")
		f.shutDown(0)
		must(f.hosts[1].Delete(t.Context(), operator, id))
	})
}

func TestAKeyThatAnotherHostAdmitsMeanwhileIsNotRefused(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		sub := api.Submission{Key: "k", Agent: "a", Task: "k", Thread: "chat", ConfirmWrites: true}
		// After the first host has found the key free, the second admits it and archives the thread.
		f.disk.AfterRead = func([]abi.Entry) {
			f.disk.AfterRead = nil
			must(f.hosts[1].Submit(t.Context(), operator, sub, SubmitOptions{}))
			must(f.hosts[1].ArchiveThread(t.Context(), operator, "chat"))
		}
		equal(t, "a replay", must(f.hosts[0].Submit(t.Context(), operator, sub, SubmitOptions{})).Replayed, true)
	})
}
