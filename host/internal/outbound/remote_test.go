package outbound

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	a2aadapter "github.com/holdfast/holdfast/plugins/adapter/a2a"
	"github.com/holdfast/holdfast/plugins/provider/a2a"
	"github.com/holdfast/holdfast/plugins/provider/remote"
)

// A link is how host A reaches host B.
type link struct {
	plugin      guest.Plugin
	url, config string
}

func overRemote() link { return link{remote.Plugin(), "http://b", `{"agent":"worker"}`} }
func overA2A() link    { return link{a2a.Plugin(), "http://b/a2a/worker", `{"keyed":true}`} }

// A pair is A, whose agent "lead" may delegate to "far", and B, whose agent "worker" that is.
type pair struct {
	t    *testing.T
	a, b *node
	link link
	// tamper, if set, stands between the two.
	tamper atomic.Pointer[transport]
	// These are read at each start and reload.
	farWrites, workerWrites bool
	subjectOnB              string
}

func newPair(t *testing.T, l link) *pair {
	p := &pair{t: t, link: l, subjectOnB: caller.Subject}
	p.b = newNode(t, nil, func(parts *catalog.Parts, _ *egress.Client) {
		parts.Providers = map[string]catalog.Provider{"local": local()}
		parts.Adapters = map[string]catalog.Adapter{"a2a": {Plugin: native{plugin: a2aadapter.Plugin()}, HTTP: true}}
		parts.Config.Agents = map[string]config.Agent{"worker": {
			Provider: "local", Tools: []string{"ask_user"}, Description: "Works.", Writes: p.workerWrites, Sealable: true,
		}}
		parts.Tokens[token] = api.Caller{Tenant: caller.Tenant, Subject: p.subjectOnB, Role: api.RoleClient}
	})
	between := transport(func(r *http.Request) (*http.Response, error) {
		if tamper := p.tamper.Load(); tamper != nil {
			return (*tamper)(r)
		}
		return p.b.RoundTrip(r)
	})
	p.a = newNode(t, between, func(parts *catalog.Parts, client *egress.Client) {
		parts.Providers = map[string]catalog.Provider{"local": local(), "b": {
			Plugin: native{p.link.plugin, p.link.config}, Config: p.link.config, Lookup: true, Endpoint: config.Endpoint{URL: p.link.url},
			Link: effect.Model{Endpoint: must(client.Endpoint(p.link.url, token, "", 0)), MaxReply: 1 << 20, MaxDepth: 64},
		}}
		parts.Config.Agents = map[string]config.Agent{
			"lead": {Provider: "local", Delegates: []string{"far"}, Sealable: true},
			"far":  {Provider: "b", Writes: p.farWrites, Sealable: true},
		}
	})
	return p
}

func (p *pair) between(f transport) { p.tamper.Store(&f) }

func (p *pair) begin(agent, task string) api.Run {
	return p.a.after(500*time.Millisecond, must(p.a.submit(api.Submission{Agent: agent, Task: task})).ID)
}

// onlyOnB returns B's one run.
func (p *pair) onlyOnB() api.Run {
	p.t.Helper()
	runs := p.b.runs()
	if len(runs) != 1 {
		p.t.Fatalf("B has %d runs: %+v", len(runs), runs)
	}
	return runs[0]
}

func (p *pair) replaceB() {
	p.b.kill()
	p.b.disk = ledgertest.New()
	p.b.start()
}

// drive plays A's client until a run has ended and owes nothing, and restarts whichever host dies.
func (p *pair) drive(sub api.Submission, cancel bool) (run api.Run, killed bool) {
	for range 200 {
		time.Sleep(300 * time.Millisecond)
		if diedA, diedB := p.a.revive(), p.b.revive(); diedA || diedB {
			killed = true
		}
		var err error
		switch run, err = p.a.submit(sub); {
		case err != nil:
		case run.State == api.Waiting:
			_, _ = p.a.host.Answer(context.Background(), caller, run.ID, api.Answer{Question: run.Question.ID, Text: "re " + run.Question.Text})
		case cancel && run.Remote != nil && run.Remote.RunID != "" && run.State.Active():
			_, _ = p.a.host.Cancel(context.Background(), caller, run.ID)
		case !run.State.Active() && (run.Remote == nil || run.Remote.State != api.RemoteStopping):
			return run, killed
		}
	}
	p.t.Fatalf("the run never ended: %+v", run)
	return run, killed
}

func eachLink(t *testing.T, test func(*testing.T, *pair)) {
	for _, l := range []link{overRemote(), overA2A()} {
		t.Run(l.plugin.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newPair(t, l)) })
		})
	}
}

func sweepBoth(t *testing.T, atLeast int, story func(*testing.T, *pair) (killed bool)) {
	for _, l := range []link{overRemote(), overA2A()} {
		for _, victim := range []string{"A", "B"} {
			t.Run(l.plugin.Name+" "+victim, func(t *testing.T) {
				sweep(t, atLeast, func(t *testing.T, arm func(*node)) bool {
					p := newPair(t, l)
					arm(map[string]*node{"A": p.a, "B": p.b}[victim])
					return story(t, p)
				})
			})
		}
	}
}

func TestAKillAtAnyCommitOfEitherHostGivesOneRunOnB(t *testing.T) {
	sweepBoth(t, 6, func(t *testing.T, p *pair) bool {
		run, killed := p.drive(api.Submission{Agent: "lead", Task: "delegate to far: first? second?"}, false)
		equal(t, "the output", run.Output, `done: {"state":"succeeded","output":"done: re second?"}`)
		var answers []string
		for _, e := range must(p.b.host.Events(t.Context(), caller, p.onlyOnB().ID, 0)).Events {
			if e.Type == api.EventAnswered {
				answers = append(answers, e.Text)
			}
		}
		equal(t, "B's answers", strings.Join(answers, ", "), "re first?, re second?")
		equal(t, "unknown effects", len(run.UnknownEffects), 0)
		return killed
	})
}

func TestACancelReachesBThroughAKillAtAnyCommit(t *testing.T) {
	sweepBoth(t, 2, func(t *testing.T, p *pair) bool {
		run, killed := p.drive(api.Submission{Agent: "far", Task: "hang"}, true)
		equal(t, "the remote run", *run.Remote, api.Remote{State: api.RemoteCancelled, Key: run.Remote.Key, RunID: p.onlyOnB().ID})
		equal(t, "its state on B", p.onlyOnB().State, api.Cancelled)
		return killed
	})
}

func TestARemoteRunCarriesItsContextAndItsEnd(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		run, _ := p.drive(api.Submission{Key: "k", Agent: "far", Task: "say \"so\"\n", Context: []byte(`{"n":10000000000000000001}`)}, false)
		equal(t, "the output", run.Output, "done: say \"so\"\n"+`{"n":10000000000000000001}`)
		equal(t, "the remote run", run.Remote.State, api.RemoteSucceeded)
		equal(t, "model calls, however many reads", run.Usage.ModelCalls, 1)

		run, _ = p.drive(api.Submission{Agent: "far", Task: "fail"}, false)
		equal(t, "a failure", [3]any{failure(run).Code, run.Output, run.Remote.State}, [3]any{api.CodeUpstreamFailed, "so far", api.RemoteFailed})
		mentions(t, failure(run).Message, "no luck")

		run = p.begin("far", "hang")
		must(p.b.host.Cancel(t.Context(), caller, run.Remote.RunID))
		run = p.a.after(10*time.Second, run.ID)
		equal(t, "cancelled on B", [2]any{run.State, run.Remote.State}, [2]any{api.Failed, api.RemoteCancelled})
	})
}

func TestAThreadIsOneThreadOnB(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		p.drive(api.Submission{Agent: "far", Task: "one", Thread: "t"}, false)
		p.drive(api.Submission{Agent: "far", Task: "two", Thread: "t"}, false)
		p.drive(api.Submission{Agent: "far", Task: "three", Thread: "other"}, false)
		if runs := p.b.runs(); runs[2].Thread == "" || runs[1].Thread != runs[2].Thread || runs[0].Thread == runs[1].Thread {
			t.Errorf("B has %+v", runs)
		}
	})
}

func TestWritesAreConfirmedToBOnlyIfTheyWereToA(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		p.workerWrites = true
		p.b.reload()
		run, _ := p.drive(api.Submission{Agent: "far", Task: "unconfirmed", ConfirmWrites: true}, false)
		equal(t, "unconfirmed", [2]any{run.State, len(p.b.runs())}, [2]any{api.Failed, 0})
		p.farWrites = true
		p.a.reload()
		run, _ = p.drive(api.Submission{Agent: "far", Task: "confirmed", ConfirmWrites: true}, false)
		equal(t, "confirmed", run.State, api.Succeeded)
	})
}

// isStart picks out the request that starts a run. No other POST comes before it.
func isStart(r *http.Request) bool { return r.Method == http.MethodPost }

func TestAnotherRemoteIsNeverGivenTheRun(t *testing.T) {
	changes := map[string]func(*pair){
		"its data": (*pair).replaceB,
		"its subject": func(p *pair) {
			p.subjectOnB = "another"
			p.b.reload()
		},
		"its address": func(p *pair) {
			p.link.url = strings.Replace(p.link.url, "//b", "//c", 1)
			p.a.reload()
		},
	}
	moments := map[string]func(*pair, func(*pair)) string{
		"while it runs": func(p *pair, change func(*pair)) string {
			id := p.begin("far", "hang").ID
			change(p)
			return id
		},
		"after a start whose answer was lost": func(p *pair, change func(*pair)) string {
			var lost atomic.Bool
			p.between(func(r *http.Request) (*http.Response, error) {
				if lost.Load() {
					return nil, errors.New("unreachable")
				}
				resp, err := p.b.RoundTrip(r)
				if lost.Store(isStart(r)); isStart(r) {
					return nil, errors.Join(errors.New("reset"), resp.Body.Close())
				}
				return resp, err
			})
			id := p.begin("far", "hang").ID
			change(p)
			p.tamper.Store(nil)
			return id
		},
		"between admission and dispatch": func(p *pair, change func(*pair)) string {
			p.a.limits.RunningRuns = 1
			p.a.restart()
			first := p.begin("lead", "hang")
			id := p.begin("far", "queued").ID
			change(p)
			must(p.a.host.Cancel(context.Background(), caller, first.ID))
			return id
		},
	}
	for what, change := range changes {
		for when, moment := range moments {
			t.Run(what+" "+when, func(t *testing.T) {
				eachLink(t, func(t *testing.T, p *pair) {
					id := moment(p, change)
					before := len(p.b.runs())
					run := p.a.after(time.Minute, id)
					if failure(run).Code != api.CodeEnvironmentChanged || len(p.b.runs()) != before {
						t.Fatalf("B had %d runs, and has %d; A has %+v", before, len(p.b.runs()), run)
					}
					equal(t, "in doubt", len(run.UnknownEffects) == 1, !strings.HasPrefix(when, "between"))
				})
			})
		}
	}
}

func TestAChildIsPinnedOnceItIsStarted(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		id := p.a.after(5*time.Second, p.begin("lead", "delegate to far: hang").ID).ID
		p.a.kill()
		p.replaceB()
		p.a.start()
		mentions(t, p.a.after(time.Minute, id).Output, string(api.CodeEnvironmentChanged))
	})
}

func TestBRefusesAStartThatWasCheckedAgainstItsPredecessor(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		arrived, proceed := make(chan struct{}), make(chan struct{})
		p.between(func(r *http.Request) (*http.Response, error) {
			if isStart(r) {
				p.tamper.Store(nil)
				close(arrived)
				<-proceed
			}
			return p.b.RoundTrip(r)
		})
		id := p.begin("far", "task").ID
		<-arrived
		p.replaceB()
		close(proceed)
		equal(t, "the error", failure(p.a.after(time.Minute, id)).Code, api.CodeEnvironmentChanged)
		equal(t, "runs on B", len(p.b.runs()), 0)
	})
}

func TestARecordThatBHasLostIsUnknown(t *testing.T) {
	for decision, want := range map[api.Decision][2]any{
		api.DecideResult: {api.Succeeded, "by hand"}, api.DecideFail: {api.Failed, ""}, api.DecideRetry: {api.Succeeded, "done: task"},
	} {
		t.Run(string(decision), func(t *testing.T) {
			eachLink(t, func(t *testing.T, p *pair) {
				// Like B after the restore of an old copy of its disk, this one is the same store without the run.
				older := p.b.disk.Copy()
				id := p.begin("far", "task").ID
				p.b.kill()
				p.b.disk = older
				p.b.start()
				p.a.after(time.Minute, id)
				p.a.restart()
				run := p.a.after(time.Minute, id)
				equal(t, "lost", [4]any{run.State, run.Remote.State, len(run.UnknownEffects), len(p.b.runs())}, [4]any{api.Unknown, api.RemoteUnknown, 1, 0})

				resolution := api.Resolution{Decision: decision}
				if decision == api.DecideResult {
					resolution.Output = "by hand"
				}
				must(p.a.host.Resolve(t.Context(), caller, id, resolution))
				run = p.a.after(time.Minute, id)
				equal(t, "resolved", [2]any{run.State, run.Output}, want)
				equal(t, "still in doubt", len(run.UnknownEffects) == 1, decision == api.DecideFail)
			})
		})
	}
}

func TestAStartInDoubtIsNotSentAgainUnlessItIsKeyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, link{a2a.Plugin(), overA2A().url, ""})
		var starts atomic.Int64
		p.between(func(r *http.Request) (*http.Response, error) {
			if isStart(r) {
				starts.Add(1)
				return nil, errors.New("reset")
			}
			return p.b.RoundTrip(r)
		})
		run := p.a.after(time.Hour, p.begin("far", "task").ID)
		equal(t, "the state and the starts", [2]any{run.State, starts.Load()}, [2]any{api.Unknown, int64(1)})
		mentions(t, run.Remote.Note, run.Remote.Key)
	})
}

func TestWhileBIsAwayNothingIsLost(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		id := p.begin("far", "task").ID
		p.b.kill()
		_, err := p.a.submit(api.Submission{Agent: "far", Task: "another"})
		equal(t, "a new run", api.CodeOf(err), api.CodeAdmissionDeferred)
		equal(t, "a replay", must(p.a.submit(api.Submission{Agent: "far", Task: "task"})).ID, id)
		equal(t, "within the timeout", p.a.after(4*time.Minute, id).State, api.Running)
		run := p.a.after(2*time.Minute, id)
		equal(t, "after it", run.State, api.Paused)
		mentions(t, run.Note, "cannot be reached")

		p.b.start()
		must(p.a.host.Resume(t.Context(), caller, id))
		equal(t, "the output", p.a.after(time.Minute, id).Output, p.onlyOnB().Output)
		equal(t, "the deferred run", must(p.a.submit(api.Submission{Agent: "far", Task: "another"})).Replayed, false)
	})
}

func TestAnAcknowledgedCancelIsNotAStop(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		run := p.begin("far", "hang")
		p.between(func(r *http.Request) (*http.Response, error) {
			body := bodyOf(r)
			if !strings.HasSuffix(r.URL.Path, "/cancel") && !strings.Contains(body, "CancelTask") {
				return p.b.RoundTrip(r)
			}
			id := `"id":"` + run.Remote.RunID + `"`
			return respond(r, 200, `{`+id+`,"agent":"worker","state":"cancelled","result":{`+id+`,"status":{"state":"TASK_STATE_CANCELED"}}}`)
		})
		cancelled := must(p.a.host.Cancel(t.Context(), caller, run.ID))
		equal(t, "at once", [2]any{cancelled.State, cancelled.Remote.State}, [2]any{api.Cancelled, api.RemoteStopping})
		later := p.a.after(time.Minute, run.ID)
		equal(t, "later", [2]any{later.Remote.State, len(later.UnknownEffects)}, [2]any{api.RemoteUnknown, 1})
	})
}

func TestACancelThatComesTooLateForBSaysSo(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		id := p.begin("far", "task").ID
		must(p.a.host.Pause(t.Context(), caller, id))
		time.Sleep(time.Minute)
		must(p.a.host.Cancel(t.Context(), caller, id))
		run := p.a.after(time.Minute, id)
		equal(t, "the two states", [3]any{run.State, run.Remote.State, run.Output}, [3]any{api.Cancelled, api.RemoteSucceeded, ""})
	})
}

func TestACancelFindsAStartInDoubtWithoutSendingIt(t *testing.T) {
	for _, arrives := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			p := newPair(t, overRemote())
			p.between(func(r *http.Request) (*http.Response, error) {
				if r.URL.Path != "/v1/runs" || !isStart(r) {
					return p.b.RoundTrip(r)
				}
				if arrives {
					must(p.b.RoundTrip(r)).Body.Close()
				}
				<-r.Context().Done()
				return nil, r.Context().Err()
			})
			id := p.begin("far", "hang").ID
			p.tamper.Store(nil)
			must(p.a.host.Seal(t.Context(), caller, "far", ""))
			if run := p.a.after(time.Minute, id); arrives {
				equal(t, "one that arrived", [2]any{run.Remote.State, p.onlyOnB().State}, [2]any{api.RemoteCancelled, api.Cancelled})
			} else {
				equal(t, "one that did not", [2]any{run.Remote.State, len(p.b.runs())}, [2]any{api.RemoteUnknown, 0})
			}
		})
	}
}

func TestAChildsRemoteRunIsStoppedByTheNextHost(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		id := p.a.after(5*time.Second, p.begin("lead", "delegate to far: hang").ID).ID
		p.b.kill()
		equal(t, "in doubt", len(must(p.a.host.Cancel(t.Context(), caller, id)).UnknownEffects), 1)
		p.a.stop(5 * time.Second)
		p.b.start()
		p.a.start()
		equal(t, "in doubt once it was read", len(p.a.after(time.Minute, id).UnknownEffects), 0)
		equal(t, "on B", p.onlyOnB().State, api.Cancelled)

		commits := p.a.disk.Commits()
		p.a.restart()
		equal(t, "runs that the next host takes over", len(must(p.a.host.store.Unfinished(t.Context()))), 0)
		equal(t, "its commits", p.a.disk.Commits(), commits)
	})
}

func TestAnAnswerAboutAnotherRunIsRefused(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		other, _ := p.drive(api.Submission{Agent: "far", Task: "other"}, false)
		run := p.begin("far", "hang")
		p.between(func(r *http.Request) (*http.Response, error) {
			swap := strings.NewReplacer(run.Remote.RunID, other.Remote.RunID)
			swapped := must(http.NewRequestWithContext(r.Context(), r.Method, swap.Replace(r.URL.String()), strings.NewReader(swap.Replace(bodyOf(r)))))
			swapped.Header = r.Header
			return p.b.RoundTrip(swapped)
		})
		run = p.a.after(time.Minute, run.ID)
		equal(t, "the state and output", [2]any{run.State, run.Output}, [2]any{api.Unknown, ""})
		mentions(t, run.Remote.Note, other.Remote.RunID)
	})
}

func TestAnAgentWithNoDescriptionHasItsRemotes(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		far := must(p.a.host.AgentsWithRemotes(t.Context(), caller)).Agents[0]
		equal(t, "the agent", [3]any{far.Name, far.Remote, far.Description}, [3]any{"far", true, "Works."})
		p.b.kill()
		_, err := p.a.host.AgentsWithRemotes(t.Context(), caller)
		equal(t, "with B away", api.CodeOf(err), api.CodeUpstreamFailed)
		equal(t, "the plain list", len(must(p.a.host.Agents(t.Context(), caller)).Agents), 2)
	})
}

func TestAnAnswerThatBRefusesIsAskedForAgain(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		p.b.limits.Task = 20
		p.b.restart()
		id := p.a.after(10*time.Second, p.begin("far", "which?").ID).ID
		must(p.a.host.Answer(t.Context(), caller, id, api.Answer{Text: strings.Repeat("long ", 10)}))
		run := p.a.after(time.Hour, id)
		if run.State != api.Waiting {
			t.Fatalf("A has %+v", run)
		}
		mentions(t, run.Question.Text, "limits.task")
		must(p.a.host.Answer(t.Context(), caller, id, api.Answer{Text: "short"}))
		equal(t, "the output", p.a.after(time.Minute, id).Output, "done: short")
	})
}

func TestReadsThatAlwaysFailAreTriedLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, overRemote())
		var refused atomic.Int64
		p.between(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("wait") {
				refused.Add(1)
				return respond(r, http.StatusBadGateway, "")
			}
			return p.b.RoundTrip(r)
		})
		run := p.a.after(10*time.Minute, p.begin("far", "hang").ID)
		if run.State != api.Running || refused.Load() > 100 {
			t.Errorf("the run is %s after %d reads", run.State, refused.Load())
		}
	})
}

func TestAWrongAddressIsToldAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, link{remote.Plugin(), "http://b/v1", overRemote().config})
		_, err := p.a.submit(api.Submission{Agent: "far", Task: "task"})
		if api.CodeOf(err) != api.CodeAdmissionDeferred {
			t.Fatalf("got %v", err)
		}
		mentions(t, err.Error(), "has no /v1")
	})
	for _, l := range []link{
		{remote.Plugin(), "http://b", `{"agent":"nobody"}`}, {a2a.Plugin(), "http://b/a2a/nobody", ""}, {a2a.Plugin(), "http://b/a2a/nobody", overA2A().config},
	} {
		synctest.Test(t, func(t *testing.T) {
			run := newPair(t, l).begin("far", "task")
			equal(t, l.url+l.config, [2]any{run.State, len(run.UnknownEffects)}, [2]any{api.Failed, 0})
			mentions(t, failure(run).Message, `no agent "nobody"`)
		})
	}
}

func TestAttachingAgainCostsNoBudget(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		id := must(p.a.submit(api.Submission{Agent: "far", Task: "hang", Budget: api.Budget{ModelCalls: 1}})).ID
		for range 3 {
			p.a.after(time.Second, id)
			p.a.stop(5 * time.Second)
			p.a.start()
		}
		run := p.a.after(time.Minute, id)
		equal(t, "the state and the calls", [2]any{run.State, run.Usage.ModelCalls}, [2]any{api.Running, 1})
	})
}
