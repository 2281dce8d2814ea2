// Package metrics keeps one host's figures, and shows them to Prometheus. No
// label holds a tenant, an agent, or any text from a caller.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/holdfast/holdfast/host/internal/service"
)

// A Set is safe for concurrent use.
type Set struct {
	requests       *prometheus.CounterVec
	requestSeconds *prometheus.HistogramVec
	inFlight       prometheus.Gauge

	ledgerSeconds *prometheus.HistogramVec
	ledgerErrors  *prometheus.CounterVec
	transactions  *prometheus.CounterVec
	batchSize     prometheus.Histogram

	// registry is made at the first scrape, so a host that has none does not pay for it.
	registry func() *prometheus.Registry
}

// New returns a set with nothing counted.
func New() *Set {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help, label string) *prometheus.HistogramVec {
		buckets := []float64{.00025, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60}
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	s := &Set{
		requests:       counter("holdfast_http_requests_total", "Requests that have ended.", "route", "status"),
		requestSeconds: seconds("holdfast_http_request_duration_seconds", "How long requests took, with any wait or stream.", "route"),
		inFlight:       prometheus.NewGauge(prometheus.GaugeOpts{Name: "holdfast_http_requests_in_flight", Help: "Requests in progress."}),
		ledgerSeconds:  seconds("holdfast_ledger_call_duration_seconds", "How long calls to the ledger took, with the wait for their turn.", "op"),
		ledgerErrors:   counter("holdfast_ledger_errors_total", "Calls to the ledger that failed.", "op"),
		transactions:   counter("holdfast_ledger_transactions_total", "Transactions that were sent to the ledger.", "outcome"),
		batchSize: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "holdfast_ledger_batch_transactions", Help: "Transactions in each commit.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}),
	}
	s.registry = sync.OnceValue(func() *prometheus.Registry {
		r := prometheus.NewRegistry()
		r.MustRegister(s.requests, s.requestSeconds, s.inFlight, s.ledgerSeconds, s.ledgerErrors, s.transactions, s.batchSize,
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return r
	})
	return s
}

// RequestBegan is followed by one [Set.RequestEnded].
func (s *Set) RequestBegan() { s.inFlight.Inc() }

// RequestEnded counts a request. The route is a pattern, never a path.
func (s *Set) RequestEnded(route string, status int, took time.Duration) {
	s.inFlight.Dec()
	s.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	s.requestSeconds.WithLabelValues(route).Observe(took.Seconds())
}

// Serve answers a scrape with what the set has counted, and with the stats.
func (s *Set) Serve(w http.ResponseWriter, r *http.Request, stats service.Stats) {
	now := prometheus.NewRegistry()
	now.MustRegister(figures(stats))
	promhttp.HandlerFor(prometheus.Gatherers{s.registry(), now}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}
