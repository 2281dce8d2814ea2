package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/share"
)

// An exchange is one request on any route, from its arrival to its line in the log.
type exchange struct {
	*server
	reply replyWriter
	// mount is set for an adapter's request, and tenant once the caller is known.
	mount, tenant string

	// mu is for the rest, since an adapter's door may act on another goroutine.
	mu   sync.Mutex
	run  string
	code api.Code
	// room is what the body holds of Options.Bodies, in the name of holder.
	room   int64
	holder string
}

// statusHungUp is recorded, never sent, for a client that left before its answer. That is no fault of the host's.
const statusHungUp = 499

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

// forTenant returns the request as the tenant's, in the log and in the queues for what tenants share.
func forTenant(r *http.Request, tenant string) *http.Request {
	exchangeOf(r).tenant = tenant
	return r.WithContext(share.For(r.Context(), tenant))
}

// observe gives each request its exchange, and then counts and logs it.
func (s *server) observe(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began, x := time.Now(), &exchange{server: s}
		x.reply = replyWriter{ResponseWriter: w, exchange: x, control: http.NewResponseController(w), bodyDue: r.ContentLength != 0}
		r = r.WithContext(admit.WithCourier(context.WithValue(r.Context(), exchangeKey{}, x), x))
		r.Pattern = "" // it may be an embedder's
		s.Metrics.RequestBegan()
		// A hook that panics leaves the status at this.
		status := http.StatusInternalServerError
		defer func() {
			x.HandOver()
			x.record(r, status, time.Since(began))
		}()
		next.ServeHTTP(&x.reply, r)
		x.reply.finish()
		status = cmp.Or(x.reply.status, http.StatusOK)
		if status == http.StatusInternalServerError && r.Context().Err() != nil {
			status = statusHungUp
			x.note("", "")
		}
	}
}

func (x *exchange) record(r *http.Request, status int, took time.Duration) {
	route := r.Pattern
	if x.mount != "" {
		route = "/" + x.mount + "/"
	} else if route == "" || route == "/" {
		route = "other"
	}
	x.Metrics.RequestEnded(route, status, took)
	if !x.Logger.Enabled(r.Context(), slog.LevelDebug) {
		return
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	// Until a run has been found by it, an id is only the caller's text.
	if status == http.StatusOK && strings.Contains(route, " /v1/runs/{id}") {
		x.run = r.PathValue("id")
	}
	attrs := []slog.Attr{slog.String("route", route), slog.Int("status", status)}
	for _, known := range [][2]string{{"code", string(x.code)}, {"tenant", x.tenant}, {"run", x.run}} {
		if known[1] != "" {
			attrs = append(attrs, slog.String(known[0], known[1]))
		}
	}
	x.Logger.LogAttrs(r.Context(), slog.LevelDebug, "request", append(attrs, slog.Float64("duration_ms", float64(took.Microseconds())/1000))...)
}

// Admitted implements [admit.Courier].
func (x *exchange) Admitted(run string, err error) {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		x.note(refusal.RunID, refusal.Code)
	} else if err == nil {
		x.note(run, "")
	}
}

func (x *exchange) note(run string, code api.Code) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.run, x.code = cmp.Or(run, x.run), code
}
