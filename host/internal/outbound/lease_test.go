package outbound

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptrace"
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
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/service"
)

const (
	bank, bankKey, modelKey api.Resource = "service:bank", "secret:bank_key", "secret:model_key"
	bankValue                            = "value-of-the-bank-key"
)

// tenantClient submits the runs, so that it may read and resume them.
var tenantClient = api.Caller{Tenant: caller.Tenant, Subject: "app", Role: api.RoleClient}

// A leasing is a node whose model calls the tools that its task lists, one a
// second. "go" is a function that hands its call to the test, "post" is an HTTP tool, and
// "delegate:A,B" gives a child the task "A B".
type leasing struct {
	*node
	calls    chan effect.ToolCall
	results  chan error
	change   func(*catalog.Parts)
	refusing atomic.Pointer[func(api.Access) bool]

	mu sync.Mutex
	// sent has the path and the credential of each request.
	sent []string
}

func newLeasing(t *testing.T) *leasing {
	l := &leasing{calls: make(chan effect.ToolCall, 10), results: make(chan error), change: func(*catalog.Parts) {}}
	l.node = newNode(t, transport(l.answer), l.furnishLeases)
	l.authorize = func(_ context.Context, a api.Access) error {
		if refuses := l.refusing.Load(); refuses != nil && (*refuses)(a) {
			return errors.New("the embedder says no")
		}
		return nil
	}
	l.restart()
	return l
}

func (l *leasing) furnishLeases(p *catalog.Parts, out *egress.Client) {
	to := must(out.Endpoint("http://bank.test/v1", "", "", time.Hour))
	function := &effect.Func{Timeout: 100 * time.Hour, MaxResult: 100, Logger: slog.New(slog.DiscardHandler), Do: func(ctx context.Context, call effect.ToolCall) (string, error) {
		l.calls <- call
		select {
		case err := <-l.results:
			return "done", err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}}
	object := abi.Tool{Schema: `{"type":"object"}`}
	p.Config.Limits.ToolResult = 1000
	p.Config.Secrets = map[string]config.Secret{"bank_key": {}, "model_key": {}, "other": {}}
	p.Credentials = map[string]string{"bank_key": bankValue, "model_key": "value-of-the-model-key", "other": "value-of-another"}
	p.Secrets.Add(bankValue)
	p.Config.Services = map[string]config.Service{"bank": {Endpoint: config.Endpoint{Secret: "bank_key"}}, "other": {}}
	p.Services = map[string]*egress.Endpoint{"bank": to, "other": to}
	p.Providers = map[string]catalog.Provider{"model": {Plugin: native{}, Call: listedCalls, Endpoint: config.Endpoint{Secret: "model_key"}}}
	p.Tools = map[string]catalog.Tool{
		"go":   {Tool: object, Class: run.Once, Leases: []api.Resource{bank, bankKey}, Call: function.Call},
		"post": {Tool: object, Class: run.Keyed, Secret: "bank_key", Call: (&effect.Tool{Endpoint: to, MaxResult: 1000}).Call},
	}
	p.Config.Agents = map[string]config.Agent{
		"lead": {Provider: "model", Tools: []string{"go", "post"}, Delegates: []string{"aide"}, Sealable: true},
		"aide": {Provider: "model", Tools: []string{"go", "post"}},
	}
	l.change(p)
}

// listedCalls asks to send its request again if the task is "retry".
func listedCalls(ctx context.Context, _ effect.Plugin, call effect.ModelCall) (effect.Reply, error) {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return effect.Reply{}, ctx.Err()
	}
	tools, turn := strings.Fields(call.Turn.Messages[0].Parts[0].Text), len(call.Turn.Messages)/2
	switch {
	case turn == len(tools):
		return effect.Reply{}, nil
	case tools[turn] == "retry":
		return effect.Reply{}, call.Progress.Resend()
	}
	tool, task, _ := strings.Cut(tools[turn], ":")
	arguments := fmt.Sprintf(`{"agent":"aide","task":%q}`, strings.ReplaceAll(task, ",", " "))
	return effect.Reply{Parts: []abi.Part{{Kind: abi.PartToolCall, CallID: "c", Name: tool, Text: arguments}}}, nil
}

func (l *leasing) answer(r *http.Request) (*http.Response, error) {
	if r.URL.Path == "/v1/closed" {
		return nil, context.DeadlineExceeded
	}
	httptrace.ContextClientTrace(r.Context()).GotConn(httptrace.GotConnInfo{})
	credential := r.Header.Get("Authorization")
	l.mu.Lock()
	l.sent = append(l.sent, r.URL.Path+" "+credential)
	l.mu.Unlock()
	switch r.URL.Path {
	case "/v1/reset":
		return nil, errors.New("connection reset")
	case "/v1/slow":
		select {
		case <-time.After(30 * time.Minute):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	case "/v1/large":
		return respond(r, http.StatusOK, strings.Repeat(".", 1001))
	}
	status := map[string]int{"/v1/moved": 307, "/v1/refused": 403, "/v1/broken": 500}[r.URL.Path]
	resp, err := respond(r, max(status, http.StatusOK), "you sent "+credential)
	resp.Header = http.Header{"Location": {"http://bank.test/v1/again"}, "Echo": {credential}, bankValue: {"1"}}
	return resp, err
}

func (l *leasing) requests() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sent)
}

func (l *leasing) begin(task string) string {
	sub := api.Submission{Key: task, Agent: "lead", Task: task, ConfirmWrites: true}
	return must(l.host.Submit(context.Background(), tenantClient, sub, service.SubmitOptions{})).ID
}

func (l *leasing) revoke(id string, r api.Resource) api.Leases {
	return must(l.host.Revoke(context.Background(), caller, id, api.Revocation{Resource: r, Reason: "it leaked: " + bankValue}))
}

func (l *leasing) resume(by api.Caller, id string) api.State {
	must(l.host.Resume(context.Background(), by, id))
	return l.after(time.Minute, id).State
}

func (l *leasing) leases(id string) api.Leases {
	synctest.Wait()
	return must(l.host.Leases(context.Background(), caller, id))
}

// held names the resources that a run and its children have leases on.
func (l *leasing) held(id string) string {
	var names []string
	for _, lease := range l.leases(id).Leases {
		names = append(names, string(lease.Resource))
	}
	return strings.Join(names, " ")
}

func (l *leasing) refuse(what func(api.Access) bool) { l.refusing.Store(&what) }

func (l *leasing) reloadWith(change func(*catalog.Parts)) {
	l.change = change
	l.reload()
}

func leasingTest(t *testing.T, name string, story func(*testing.T, *leasing)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { story(t, newLeasing(t)) }) })
}

func sendTo(lease *effect.Lease, path string) error {
	_, err := lease.Send(context.Background(), &abi.HTTPRequest{Method: http.MethodGet, Path: path})
	return err
}

func use(lease *effect.Lease, result error) error {
	return lease.Use(context.Background(), func(context.Context, map[string]string) error { return result })
}

// ends checks that an error is one of the three outcomes, and only that one.
func ends(t *testing.T, err, want error, words string) {
	t.Helper()
	if !errors.Is(err, want) || errors.Is(err, effect.ErrRejected) && errors.Is(err, effect.ErrOutcomeUnknown) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	mentions(t, fmt.Sprint(err), words)
}

func TestACallThroughALeaseHasOneOfThreeEnds(t *testing.T) {
	leasingTest(t, "a service", func(t *testing.T, l *leasing) {
		l.begin("go")
		lease := must((<-l.calls).Lease(bank, 0, 0))
		for _, c := range []struct {
			path   string
			want   error
			words  string
			status int
			sends  int
		}{
			{"/fine", nil, "", 200, 1},
			{"/refused", nil, "", 403, 1},
			{"/moved", nil, "", 307, 1},
			{"/closed", effect.ErrRejected, "could not connect", 0, 0},
			{"/../admin", effect.ErrRejected, "must stay under", 0, 0},
			{"http://other.test/", effect.ErrRejected, "names an origin", 0, 0},
			{"/ " + bankValue, effect.ErrRejected, "[REDACTED]", 0, 0},
			{"/reset", effect.ErrOutcomeUnknown, "connection reset", 0, 1},
			{"/broken", effect.ErrOutcomeUnknown, "HTTP 500", 500, 1},
			{"/large", effect.ErrOutcomeUnknown, "limits.tool_result", 200, 1},
		} {
			before := len(l.requests())
			reply, err := lease.Send(t.Context(), &abi.HTTPRequest{Method: http.MethodPost, Path: c.path, Body: []byte("{}")})
			ends(t, err, c.want, c.words)
			equal(t, c.path+": the status", reply.Status, c.status)
			equal(t, c.path+": the requests", len(l.requests())-before, c.sends)
			if got := fmt.Sprint(reply.Header, string(reply.Body), err); strings.Contains(strings.ToLower(got), bankValue) {
				t.Errorf("%s: the tool was shown the credential in %s", c.path, got)
			}
		}
		equal(t, "the first request", l.requests()[0], "/v1/fine Bearer "+bankValue)
		expired, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		ends(t, lease.Use(expired, nil), effect.ErrRejected, "deadline")
	})
	leasingTest(t, "a secret", func(t *testing.T, l *leasing) {
		l.begin("go")
		lease := must((<-l.calls).Lease(bankKey, 0, 0))
		var kept map[string]string
		ends(t, lease.Use(t.Context(), func(_ context.Context, fields map[string]string) error {
			equal(t, "the value", fields[api.DefaultField], bankValue)
			kept = fields
			return nil
		}), nil, "")
		equal(t, "the fields after the call", len(kept), 0)
		ends(t, use(lease, errors.New("lost with "+bankValue)), effect.ErrOutcomeUnknown, "lost with [REDACTED]")
		ends(t, use(lease, fmt.Errorf("%w: bad %s", effect.ErrRejected, bankValue)), effect.ErrRejected, "bad [REDACTED]")
		ends(t, use(lease, errors.Join(effect.ErrRejected, effect.ErrOutcomeUnknown)), effect.ErrOutcomeUnknown, "")
	})
	for path, want := range map[string]api.State{"/reset": api.Unknown, "/closed": api.Succeeded} {
		leasingTest(t, "handed on from "+path, func(t *testing.T, l *leasing) {
			id := l.begin("go")
			l.results <- sendTo(must((<-l.calls).Lease(bank, 0, 0)), path)
			equal(t, "the run", l.after(time.Minute, id).State, want)
		})
	}
}

func TestALeaseExpires(t *testing.T) {
	for name, c := range map[string]struct{ askIdle, askLifetime, idle, lifetime time.Duration }{
		"by the config": {0, 0, 5 * time.Minute, time.Hour},
		"asking less":   {time.Minute, 10 * time.Minute, time.Minute, 10 * time.Minute},
		"asking more":   {time.Hour, 9 * time.Hour, 5 * time.Minute, time.Hour},
	} {
		leasingTest(t, name, func(t *testing.T, l *leasing) {
			id := l.begin("go")
			call := <-l.calls
			lease := must(call.Lease(bank, c.askIdle, c.askLifetime))
			time.Sleep(c.idle - 1)
			ends(t, sendTo(lease, "/"), nil, "")
			time.Sleep(c.idle)
			ends(t, sendTo(lease, "/"), effect.ErrRejected, "idle limit")
			equal(t, "the expired lease is listed", strings.Contains(l.held(id), string(bank)), false)

			fresh, end := must(call.Lease(bank, c.askIdle, c.askLifetime)), time.Now().Add(c.lifetime)
			ends(t, sendTo(lease, "/"), effect.ErrRejected, "idle limit")
			for time.Now().Before(end) {
				ends(t, sendTo(fresh, "/"), nil, "")
				time.Sleep(c.idle / 2)
			}
			ends(t, sendTo(fresh, "/"), effect.ErrRejected, "absolute limit")
		})
	}
	leasingTest(t, "but not under a call", func(t *testing.T, l *leasing) {
		l.begin("go")
		call := <-l.calls
		lease := must(call.Lease(bank, 0, 40*time.Minute))
		ends(t, sendTo(lease, "/slow"), nil, "")
		beside := make(chan error)
		time.AfterFunc(9*time.Minute, func() { beside <- sendTo(lease, "/") })
		ends(t, sendTo(lease, "/slow"), nil, "")
		ends(t, <-beside, nil, "")
		ends(t, sendTo(lease, "/"), effect.ErrRejected, "absolute limit")
	})
	leasingTest(t, "however often it is asked for", func(t *testing.T, l *leasing) {
		l.begin("go go")
		must((<-l.calls).Lease(bank, 0, time.Minute))
		l.results <- nil
		lease := must((<-l.calls).Lease(bank, 0, 0))
		time.Sleep(59 * time.Second)
		ends(t, sendTo(lease, "/"), effect.ErrRejected, "absolute limit of 1m")
	})
	leasingTest(t, "and another takes authority", func(t *testing.T, l *leasing) {
		l.begin("go")
		call := <-l.calls
		must(call.Lease(bank, 0, 0))
		l.refuse(func(a api.Access) bool { return a.Action == api.ActionEffect && a.Tool == "go" && a.Resource != "" })
		_, err := call.Lease(bankKey, 0, 0)
		ends(t, err, effect.ErrRejected, "the embedder says no")
		must(call.Lease(bank, 0, 0))
		time.Sleep(time.Hour)
		_, err = call.Lease(bank, 0, 0)
		ends(t, err, effect.ErrRejected, "the embedder says no")
	})
}

func TestALeaseEndsWithWhatItRestsOn(t *testing.T) {
	for words, end := range map[string]func(l *leasing, id string){
		"call has ended":    func(l *leasing, _ string) { l.results <- nil; <-l.calls },
		"run has ended":     func(l *leasing, id string) { must(l.host.Cancel(context.Background(), caller, id)) },
		"sealed":            func(l *leasing, _ string) { must(l.host.Seal(context.Background(), caller, "lead", "")) },
		"bank is revoked":   func(l *leasing, id string) { l.revoke(id, bank) },
		"bank_key is revok": func(l *leasing, id string) { l.revoke(id, bankKey) },
		"the tool's call":   func(l *leasing, _ string) { l.restart() },
		"is not set":        func(l *leasing, _ string) { l.reloadWith(func(p *catalog.Parts) { delete(p.Credentials, "bank_key") }) },
		"not in the config": func(l *leasing, _ string) { l.reloadWith(func(p *catalog.Parts) { delete(p.Config.Services, "bank") }) },
		"among the tools of": func(l *leasing, _ string) {
			l.reloadWith(func(p *catalog.Parts) { p.Config.Agents["lead"] = config.Agent{Provider: "model"} })
		},
		"other is revoked": func(l *leasing, id string) {
			l.revoke(id, "secret:other")
			l.reloadWith(func(p *catalog.Parts) {
				p.Config.Services["bank"] = config.Service{Endpoint: config.Endpoint{Secret: "other"}}
			})
		},
	} {
		leasingTest(t, words, func(t *testing.T, l *leasing) {
			id := l.begin("go go")
			call := <-l.calls
			lease := must(call.Lease(bank, 0, 0))
			ends(t, sendTo(lease, "/"), nil, "")
			end(l, id)
			ends(t, sendTo(lease, "/"), effect.ErrRejected, words)
			_, err := call.Lease(bank, 0, 0)
			ends(t, err, effect.ErrRejected, words)
			equal(t, "the requests", len(l.requests()), 1)
		})
	}
}

func TestALeaseIsForOneToolOfOneRun(t *testing.T) {
	leasingTest(t, "only what the tool declared", func(t *testing.T, l *leasing) {
		l.begin("go")
		call := <-l.calls
		for _, r := range []api.Resource{"service:other", "secret:other", modelKey} {
			_, err := call.Lease(r, 0, 0)
			ends(t, err, effect.ErrRejected, "may not lease")
		}
	})
	leasingTest(t, "another run keeps its own", func(t *testing.T, l *leasing) {
		id := l.begin("go")
		first := must((<-l.calls).Lease(bank, 0, 0))
		l.begin("go go")
		second := must((<-l.calls).Lease(bank, 0, 0))
		equal(t, "the leases that are left", len(l.revoke(id, bankKey).Leases), 1)
		ends(t, sendTo(first, "/"), effect.ErrRejected, "revoked")
		ends(t, sendTo(second, "/"), nil, "")
	})
	leasingTest(t, "a request outlasts a revocation, but not its tool's call", func(t *testing.T, l *leasing) {
		id := l.begin("go")
		lease, done := must((<-l.calls).Lease(bank, 0, 0)), make(chan error, 1)
		go func() { done <- sendTo(lease, "/slow") }()
		synctest.Wait()
		l.revoke(id, bank)
		synctest.Wait()
		equal(t, "requests that ended at the revocation", len(done), 0)
		l.results <- nil
		ends(t, <-done, effect.ErrOutcomeUnknown, "call has ended")
	})
}

func TestTheHostLeasesWhatItUses(t *testing.T) {
	leasingTest(t, "listed, and taken afresh", func(t *testing.T, l *leasing) {
		id, start := l.begin("post go go"), time.Now().UTC()
		equal(t, "the provider's lease", l.leases(id).Leases[0], api.Lease{
			Run: id, Resource: modelKey, InUse: true, TakenAt: start, ExpiresAt: start.Add(5 * time.Minute), EndsAt: start.Add(time.Hour),
		})
		<-l.calls
		equal(t, "the leases", l.held(id), "secret:model_key secret:bank_key")
		time.Sleep(5 * time.Minute)
		equal(t, "the leases once idle", l.held(id), "")
		l.results <- nil
		<-l.calls
		equal(t, "the leases after the next model call", l.held(id), "secret:model_key")
		l.results <- nil
		equal(t, "the run", l.after(time.Minute, id).State, api.Succeeded)
		equal(t, "the leases at the end", l.held(id), "")
	})
	leasingTest(t, "not a retry after a revocation", func(t *testing.T, l *leasing) {
		id := l.begin("retry")
		l.revoke(id, modelKey)
		run := l.after(time.Minute, id)
		equal(t, "the run", run.State, api.Paused)
		equal(t, "the model calls", run.Usage.ModelCalls, 1)
	})
	leasingTest(t, "no HTTP call without one", func(t *testing.T, l *leasing) {
		id := l.begin("post go post")
		<-l.calls
		time.Sleep(time.Hour)
		// The call's intent is allowed, and the lease that it then needs is not.
		var asked atomic.Int32
		l.refuse(func(a api.Access) bool { return a.Tool == "post" && asked.Add(1) > 1 })
		l.results <- nil
		equal(t, "the run", l.after(time.Minute, id).State, api.Paused)
		equal(t, "the requests", len(l.requests()), 1)
	})
	// A remote agent's polls are one model call, so no step comes between them.
	for words, end := range map[string]func(l *leasing, id string){
		"revoked": func(l *leasing, id string) { l.revoke(id, modelKey) },
		"says no": func(l *leasing, _ string) { l.refuse(func(a api.Access) bool { return a.Action == api.ActionEffect }) },
	} {
		leasingTest(t, "a long call stops when "+words, func(t *testing.T, l *leasing) {
			l.reloadWith(func(p *catalog.Parts) {
				model := p.Providers["model"]
				model.Call = func(ctx context.Context, _ effect.Plugin, call effect.ModelCall) (_ effect.Reply, err error) {
					for err == nil {
						select {
						case <-time.After(10 * time.Minute):
							err = call.Progress.(interface{ Read() error }).Read()
						case <-ctx.Done():
							err = ctx.Err()
						}
					}
					return effect.Reply{}, err
				}
				p.Providers["model"] = model
			})
			id := l.begin("poll")
			equal(t, "the model calls over several leases", l.after(3*time.Hour, id).Usage.ModelCalls, 1)
			end(l, id)
			mentions(t, l.after(time.Hour, id).Note, words)
		})
	}
}

func TestARevocationHoldsUntilAnOperatorResumes(t *testing.T) {
	for task, r := range map[string]api.Resource{"post": bankKey, "go": bankKey, "go post": bank, "delegate:post": bankKey, "post post": modelKey} {
		leasingTest(t, task, func(t *testing.T, l *leasing) {
			close(l.results)
			id := l.begin(task)
			synctest.Wait()
			l.revoke(id, r)
			l.revoke(id, r)
			mentions(t, l.after(time.Minute, id).Note, string(r)+" is revoked")
			sent := len(l.requests())
			if r != modelKey {
				equal(t, "the calls", sent+len(l.calls), 0)
			}

			equal(t, "after a client's resume", l.resume(tenantClient, id), api.Paused)
			events := l.get(id).Events
			l.reload()
			l.restart()
			equal(t, "the events after a reload and a restart", l.after(time.Minute, id).Events, events)
			l.refuse(func(a api.Access) bool { return a.Action == api.ActionReinstate && a.Resource == r })
			equal(t, "after a resume that the embedder narrows", l.resume(caller, id), api.Paused)
			equal(t, "the calls while it held", len(l.requests())+len(l.calls), sent)

			l.refusing.Store(nil)
			equal(t, "after an operator's resume", l.resume(caller, id), api.Succeeded)
			var record []string
			for _, e := range must(l.host.Events(t.Context(), caller, id, 0)).Events {
				if e.Text == string(r) {
					record = append(record, fmt.Sprint(e.Type, " by ", e.By, " ", e.Note))
				}
			}
			equal(t, "the record", strings.Join(record, ", "), "revoked by caller it leaked: [REDACTED], reinstated by caller ")
		})
	}
	leasingTest(t, "a resume gives back only what the run is paused for", func(t *testing.T, l *leasing) {
		id := l.begin("post go")
		l.revoke(id, bank)
		l.revoke(id, bankKey)
		must(l.host.Pause(t.Context(), tenantClient, id))
		equal(t, "after a person's pause", l.resume(caller, id), api.Paused)
		equal(t, "the revocations", len(l.leases(id).Revoked), 2)
		equal(t, "after the pause for the secret", l.resume(caller, id), api.Paused)
		equal(t, "the revocation that is left", fmt.Sprint(l.leases(id).Revoked), fmt.Sprint([]api.Revoked{{Run: id, Resource: bank}}))
	})
	leasingTest(t, "down the tree and not up", func(t *testing.T, l *leasing) {
		id := l.begin("delegate:go")
		call := <-l.calls
		lease, child := must(call.Lease(bank, 0, 0)), call.Origin.RunID
		equal(t, "the tree's leases", l.held(id), "secret:model_key secret:model_key service:bank")
		equal(t, "the child's leases", l.held(child), "secret:model_key service:bank")
		l.revoke(child, modelKey)
		equal(t, "the leases after the child's loss", l.held(id), "secret:model_key service:bank")
		l.revoke(id, bank)
		ends(t, sendTo(lease, "/"), effect.ErrRejected, "revoked")
	})
	leasingTest(t, "a revoked lease stays ended", func(t *testing.T, l *leasing) {
		id := l.begin("go go")
		must((<-l.calls).Lease(bank, 0, 0))
		l.revoke(id, bank)
		l.results <- nil
		l.after(time.Minute, id)
		equal(t, "the run", l.resume(caller, id), api.Running)
		equal(t, "the leases", l.held(id), "secret:model_key")
		ends(t, sendTo(must((<-l.calls).Lease(bank, 0, 0)), "/"), nil, "")
	})
	leasingTest(t, "refusals", func(t *testing.T, l *leasing) {
		id := l.begin("post")
		try := func(by api.Caller, r api.Resource) api.Code {
			_, err := l.host.Revoke(t.Context(), by, id, api.Revocation{Resource: r})
			return api.CodeOf(err)
		}
		stranger := api.Caller{Tenant: "other", Subject: "caller", Role: api.RoleAdmin}
		equal(t, "a client", try(tenantClient, bank), api.CodeForbidden)
		equal(t, "another tenant", try(stranger, bank), api.CodeRunNotFound)
		for _, r := range []api.Resource{"", "bank", "service:bnak", "secret:bank"} {
			equal(t, string(r), try(caller, r), api.CodeInvalidRequest)
		}
		l.refuse(func(a api.Access) bool { return a.Action == api.ActionRead })
		for by, want := range map[api.Caller]api.Code{caller: api.CodeForbidden, stranger: api.CodeRunNotFound} {
			_, err := l.host.Leases(t.Context(), by, id)
			equal(t, "a list", api.CodeOf(err), want)
		}
		time.Sleep(time.Minute)
		equal(t, "a run that has ended", try(caller, bank), api.CodeWrongState)
	})
}

func TestARevocationSurvivesAKillAtEachCommit(t *testing.T) {
	sweep(t, 6, func(t *testing.T, arm func(*node)) (killed bool) {
		l := newLeasing(t)
		id := l.begin("delegate:post delegate:post")
		time.Sleep(1500 * time.Millisecond)
		arm(l.node)
		// What was not acknowledged is asked again, and what was is not.
		persist := func(ask func(context.Context) error) {
			for acknowledged := false; !acknowledged; killed = l.revive() || killed {
				ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
				acknowledged = ask(ctx) == nil
				cancel()
			}
			for range 5 {
				time.Sleep(time.Minute)
				killed = l.revive() || killed
			}
		}
		persist(func(ctx context.Context) error {
			_, err := l.host.Revoke(ctx, caller, id, api.Revocation{Resource: bankKey})
			return err
		})
		mentions(t, l.get(id).Note, "secret:bank_key is revoked")
		equal(t, "the revocations", len(l.leases(id).Revoked), 2)
		equal(t, "the requests", len(l.requests()), 0)

		persist(func(ctx context.Context) error {
			_, err := l.host.Resume(ctx, caller, id)
			return err
		})
		equal(t, "the run", l.get(id).State, api.Succeeded)
		return killed
	})
}
