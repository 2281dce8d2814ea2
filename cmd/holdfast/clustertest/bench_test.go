//go:build linux

package clustertest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// BenchmarkTakeover gives the time from the signal that ends a host until the
// first and the last of its runs call the model from another, with default settings.
func BenchmarkTakeover(b *testing.B) {
	for _, end := range []struct {
		name  string
		begin func(*host)
	}{{"kill", (*host).kill}, {"stop", (*host).beginStop}} {
		for _, runs := range []int{1, 1000, 10000} {
			b.Run(fmt.Sprint(end.name, "/", runs), func(b *testing.B) {
				times := timings{}
				// Each round has a fleet of its own, with nothing left over from the last.
				for b.Loop() {
					f := newFleet(b, "")
					occupy(f, runs)
					seen, signalled := len(f.upstream.arrivals()), time.Now()
					end.begin(f.hosts[0])
					first, last := awaitModelCalls(f, seen, runs)
					times.add("first", first.Sub(signalled))
					times.add("last", last.Sub(signalled))
					for _, h := range f.hosts {
						h.kill()
					}
				}
				times.report(b)
			})
		}
	}
}

func submitTo(h *host, key string) reply {
	r := submitRequest(key, api.Submission{Agent: mainAgent, Task: taskText(key, 0, []string{onceTool})})
	res, _ := h.do(h.fleet.t.Context(), r) // a failure has no status
	return res
}

// occupy gives the first host runs whose model does not answer it.
func occupy(f *fleet, runs int) {
	var clients errgroup.Group
	clients.SetLimit(64)
	for i := range runs {
		key := fmt.Sprint("k", i)
		f.upstream.hold(call{key, modelCallee}, nil)
		clients.Go(func() error {
			if res := submitTo(f.hosts[0], key); res.status != http.StatusCreated {
				return fmt.Errorf("key %s got %v", key, res)
			}
			return nil
		})
	}
	check(f.t, clients.Wait())
	awaitModelCalls(f, 0, runs)
	if calls := len(f.upstream.arrivals()); calls != runs {
		f.t.Fatalf("%d calls arrived for %d runs, so the host has lost some already", calls, runs)
	}
}

// awaitModelCalls skips some arrivals, and returns when the first and the last of so many runs then called.
func awaitModelCalls(f *fleet, skip, runs int) (first, last time.Time) {
	called := map[string]bool{}
	await(f.t, "every run to call its model", func() bool {
		for _, a := range f.upstream.arrivals()[skip:] {
			if skip++; !called[a.key] {
				if called[a.key], last = true, a.at; len(called) == 1 {
					first = a.at
				}
			}
		}
		return len(called) == runs
	})
	return first, last
}

// BenchmarkOutage cuts all hosts off from the database for longer than their
// lease, with default settings. It gives the time that the first submission
// waits for its 503, that a later one does, and from the end of the outage to an admission.
func BenchmarkOutage(b *testing.B) {
	const outage = 15 * time.Second
	for _, cut := range []struct {
		name  string
		begin func(*pgtest.Proxy)
	}{{"refused", (*pgtest.Proxy).Refuse}, {"black-holed", (*pgtest.Proxy).BlackHole}} {
		b.Run(cut.name, func(b *testing.B) {
			f, times := newFleet(b, ""), timings{}
			until := func(status int) time.Duration {
				began := time.Now()
				await(b, http.StatusText(status), func() bool { return submitTo(f.hosts[0], rand.Text()).status == status })
				return time.Since(began)
			}
			for b.Loop() {
				until(http.StatusCreated)
				for _, h := range f.hosts {
					cut.begin(h.proxy)
				}
				over := time.After(outage)
				times.add("first-503", until(http.StatusServiceUnavailable))
				<-over
				times.add("later-503", until(http.StatusServiceUnavailable))
				for _, h := range f.hosts {
					h.proxy.Pass()
				}
				times.add("recovery", until(http.StatusCreated))
			}
			times.report(b)
		})
	}
}

type timings map[string][]time.Duration

func (t timings) add(name string, d time.Duration) { t[name] = append(t[name], d) }

func (t timings) report(b *testing.B) {
	b.ReportMetric(0, "ns/op") // which would count the setting up
	for name, times := range t {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds(), "s-"+name+"-median")
		b.ReportMetric(times[len(times)-1].Seconds(), "s-"+name+"-max")
	}
}
