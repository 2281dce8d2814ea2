package outbound

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/service"
)

// A courier sends reply_to and the output, with a key of its own and a secret that it has come across.
type courier struct{ guest.Adapter }

func (courier) Deliver(_ *guest.Call, d *abi.Deliver) (*abi.HTTPRequest, error) {
	if d.ReplyTo == "slowly" {
		time.Sleep(4 * time.Second)
	}
	headers := []abi.Header{{Name: "idempotency-key", Value: "mine"}}
	return &abi.HTTPRequest{Method: "POST", Headers: headers, Body: []byte(d.ReplyTo + ", " + d.Run.Output + ", " + token)}, nil
}

// A route is a host and the receiver of its deliveries.
type route struct {
	*node
	unmounted, unsigned bool
	// status is the receiver's answer.
	status atomic.Int64

	mu  sync.Mutex
	got []string
}

func newRoute(t *testing.T) *route {
	r := new(route)
	r.status.Store(http.StatusNoContent)
	r.node = newNode(t, transport(func(req *http.Request) (*http.Response, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.got = append(r.got, strings.Join(req.Header.Values("Idempotency-Key"), "+")+": "+bodyOf(req))
		return respond(req, int(r.status.Load()), "")
	}), func(parts *catalog.Parts, client *egress.Client) {
		parts.Providers = map[string]catalog.Provider{"local": local()}
		parts.Config.Agents = map[string]config.Agent{"worker": {Provider: "local", Sealable: true}}
		hook := catalog.Adapter{Plugin: native{plugin: guest.Plugin{Name: "courier", Adapter: courier{}}}}
		if !r.unsigned {
			hook.Signer = sender
		}
		if !r.unmounted {
			hook.Deliver = must(client.Endpoint("http://receiver", "", "", time.Minute))
		}
		parts.Adapters = map[string]catalog.Adapter{"hook": hook}
	})
	return r
}

var sender = api.Caller{Tenant: caller.Tenant, Subject: "sender", Role: api.RoleClient}

func (r *route) send(task, replyTo string) (api.Run, error) {
	door := admit.Door{Mount: "hook", BySignature: true, ReplyTo: replyTo, Delivers: true}
	return r.host.Submit(context.Background(), sender, api.Submission{Key: task, Agent: "worker", Task: task, Thread: "t"}, service.SubmitOptions{Door: door})
}

func (r *route) received() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

func onRoute(t *testing.T, test func(*testing.T, *route)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRoute(t)) })
}

func TestADeliverySurvivesAKillAtAnyCommit(t *testing.T) {
	sweep(t, 6, func(t *testing.T, arm func(*node)) (killed bool) {
		r := newRoute(t)
		r.status.Store(http.StatusServiceUnavailable)
		arm(r.node)
		var run api.Run
		for range 200 {
			if killed = r.revive() || killed; len(r.received()) > 0 {
				r.status.Store(http.StatusOK)
			}
			if run, _ = r.send("task", "desk"); run.Delivery != nil && run.Delivery.State != api.DeliveryPending {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		got := r.received()
		equal(t, "the delivery", run.Delivery.State, api.DeliveryDone)
		equal(t, "every attempt", strings.Join(slices.Compact(got), "\n"), run.Delivery.Key+": desk, done: task, [REDACTED]")
		equal(t, "each had an intent", run.Delivery.Attempts >= len(got) && len(got) >= 2, true)
		equal(t, "runs, and those left to own", [2]int{len(r.runs()), len(must(r.host.store.Unfinished(t.Context())))}, [2]int{1, 0})
		return killed
	})
}

func TestDeliveriesAreBounded(t *testing.T) {
	for status, attempts := range map[int]int{500: 20, 429: 20, 401: 20, 404: 20, 400: 1, 410: 1, 302: 1} {
		onRoute(t, func(t *testing.T, r *route) {
			r.status.Store(int64(status))
			id := must(r.send("task", "desk")).ID
			if got := r.after(time.Minute, id).Delivery.Attempts; got > 7 {
				t.Errorf("%d attempts in a minute", got)
			}
			r.restart()
			run := r.after(24*time.Hour, id)
			equal(t, "the run", [4]any{run.State, run.Delivery.State, run.Delivery.Attempts, len(r.received())}, [4]any{api.Succeeded, api.DeliveryAbandoned, attempts, attempts})
			mentions(t, run.Delivery.Note, http.StatusText(status))
		})
	}
}

func TestADeliveryThatIsOwedHoldsUpNoOtherRun(t *testing.T) {
	onRoute(t, func(t *testing.T, r *route) {
		r.status.Store(http.StatusBadGateway)
		r.limits.UnfinishedRuns = 1
		for _, task := range []string{"first", "second", "third"} {
			r.restart()
			equal(t, task, r.after(time.Minute, must(r.send(task, "desk")).ID).State, api.Succeeded)
		}
		must(r.send("hang", "desk"))
		_, err := r.send("one too many", "desk")
		equal(t, "past the limit", api.CodeOf(err), api.CodeOverloaded)
	})
}

func TestASealStopsADelivery(t *testing.T) {
	for _, task := range []string{"task", "hang"} {
		onRoute(t, func(t *testing.T, r *route) {
			r.status.Store(http.StatusBadGateway)
			id := r.after(time.Minute, must(r.send(task, "desk")).ID).ID
			must(r.host.Seal(t.Context(), caller, "worker", ""))
			before := len(r.received())
			equal(t, "once it is acknowledged", r.get(id).Delivery.State, api.DeliveryAbandoned)
			r.restart()
			equal(t, "the last event", slices.Index(r.events(id), api.EventDeliveryAbandoned), int(r.after(24*time.Hour, id).Events)-1)
			equal(t, "attempts since", len(r.received()), before)
		})
	}
}

func TestNothingIsSentThatWasStoppedWhileTheAdapterWordedIt(t *testing.T) {
	for what, stop := range map[string]func(*route){
		"a seal":          func(r *route) { must(r.host.Seal(context.Background(), caller, "worker", "")) },
		"a withdrawn URL": func(r *route) { r.unmounted = true; r.reload() },
	} {
		onRoute(t, func(t *testing.T, r *route) {
			run := r.after(2*time.Second, must(r.send("task", "slowly")).ID)
			equal(t, "intents", run.Delivery.Attempts, 1)
			stop(r)
			r.after(time.Minute, run.ID)
			equal(t, "requests after "+what, len(r.received()), 0)
		})
	}
}

func TestADeliveryWaitsForItsAuthority(t *testing.T) {
	var refusing atomic.Bool
	for note, withdraw := range map[string]func(*route, bool){
		"no longer has a URL":       func(r *route, gone bool) { r.unmounted = gone; r.reload() },
		"no longer lets its sender": func(r *route, gone bool) { r.unsigned = gone; r.reload() },
		"not authorized: no":        func(_ *route, gone bool) { refusing.Store(gone) },
	} {
		onRoute(t, func(t *testing.T, r *route) {
			r.authorize = func(_ context.Context, a api.Access) error {
				if refusing.Load() && a.Caller == sender {
					return errors.New("no")
				}
				return nil
			}
			r.restart()
			id := must(r.send("task", "desk")).ID
			synctest.Wait()
			withdraw(r, true)
			run := r.after(48*time.Hour, id)
			equal(t, "meanwhile", [3]any{run.Delivery.State, len(r.received()), run.Events < 10}, [3]any{api.DeliveryPending, 0, true})
			mentions(t, run.Delivery.Note, note)
			withdraw(r, false)
			equal(t, "afterwards", r.after(2*time.Minute, id).Delivery.State, api.DeliveryDone)
		})
	}
}

func TestWhereToReplyIsPartOfTheRequest(t *testing.T) {
	onRoute(t, func(t *testing.T, r *route) {
		must(r.send("task", "desk"))
		_, err := r.send("task", "elsewhere")
		equal(t, "the same key with another", api.CodeOf(err), api.CodeKeyConflict)
		_, err = r.send("long", strings.Repeat("x", 16<<10+1))
		equal(t, "one too long", api.CodeOf(err), api.CodeTooLarge)

		r.disk.Observe = func(txn abi.Txn) {
			for _, put := range txn.Puts {
				equal(t, "a secret is stored", strings.Contains(string(put.Value), token), false)
			}
		}
		must(r.send("secret", "to "+token))
		equal(t, "with none", r.after(time.Minute, must(r.send("none", "")).ID).Delivery, nil)
	})
}
