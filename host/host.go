// Package host runs AI agents durably, inside your own program.
//
// [Open] starts a host on a data directory. [Host.As] acts on it as a caller,
// and [Host.Handler] serves it over HTTP and MCP. Whichever way a request comes
// in, it is admitted once, its work survives a crash, a sealed agent never runs
// again, and no known secret is stored, logged or returned.
//
// [Restore], [CopyLedger] and [ReviveLedger] work on the storage of a host that
// is stopped. [Inspect] and [Render] run a plugin with no host.
package host

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/datadir"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/metrics"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/internal/service"
)

// ErrLocked is in the chain of [Open]'s error if another host has the data directory.
var ErrLocked = datadir.ErrLocked

// Options are an embedder's additions to a host. All are optional. Hooks are
// called concurrently, and the text of their errors reaches the caller, redacted.
type Options struct {
	// Logger gets the host's and the plugins' logs, redacted. The default discards them.
	Logger *slog.Logger

	// Authenticate says who an HTTP request is from, in place of the config's
	// tokens. An error is a 401, unless it is an [*api.Error] with another code.
	Authenticate func(*http.Request) (api.Caller, error)

	// Authorize may refuse what the caller's role allows; it cannot allow more.
	// It is asked again before each model or tool call, where a refusal pauses
	// the run, and before output is released. It must honour its context, and
	// must not call the host.
	Authorize func(context.Context, api.Access) error

	// Admit is asked about each new run, with its text redacted, and never about
	// a replay. An [*api.Error] with [api.CodeAdmissionRefused] is final: it is
	// stored, and the key replays it. Any other error defers the request, which
	// may come again with the same key. If the host or its storage fails after Admit
	// returns nil, it may be asked about the same key again.
	Admit func(context.Context, api.Caller, api.Submission) error

	// Usage reserves each model call before it is sent, and settles or releases it
	// afterwards, across crashes. Each context that it is given ends after 5 s.
	Usage api.Meter

	// Keys holds the root key in place of HOLDFAST_KEY or host.key. If it fails, so does the start.
	Keys Keys

	// Tools are Go functions that agents may list beside the config's tools.
	Tools []Tool

	// Workspace fingerprints whatever a run's plan rests on besides its tools,
	// such as a checkout's commit. It is asked when a run begins, after each tool
	// result, and when the run goes on after a stop. A change found then, or an
	// error, is drift: calls not yet sent are dropped, and the model plans again.
	// It must honour its context, and must not call the host.
	Workspace func(context.Context, api.Origin) (string, error)

	// Standby opens the host without sending any model or tool call: runs that
	// would go on stay queued for the next host, and no tool server is started.
	// It is for inspection and repair.
	Standby bool

	// ListTools has a host on standby start its tool servers, only to list their
	// tools. Without that, an agent that uses one is unavailable, and has no policy.
	ListTools bool
}

// A Host is safe for concurrent use.
type Host struct {
	secrets *redact.Source
	loader  *loader.Loader
	service *service.Service
	metrics *metrics.Set
	doors   server.Options
	grace   time.Duration
	// toolNames are those of Options.Tools.
	toolNames []string
	// closers release the parts that were opened, last first.
	closers []func(context.Context) error

	closeOnce sync.Once
	closeErr  error
}

// Open checks the config, loads the plugins, opens the ledger and the seals, and
// lets unfinished runs go on. The context bounds the opening alone.
//
// Without [Options.Keys], the root key comes from HOLDFAST_KEY, or else from
// host.key in the data directory, which is made along with a new ledger.
func Open(ctx context.Context, cfg config.Config, opts Options) (*Host, error) {
	cfg = cfg.WithDefaults()
	var toolNames []string
	for _, t := range opts.Tools {
		toolNames = append(toolNames, t.spec.Name)
	}
	if err := cfg.Validate(toolNames...); err != nil {
		return nil, err
	}
	h := &Host{toolNames: toolNames, grace: time.Duration(cfg.Limits.ShutdownGrace), secrets: redact.NewSource()}
	if err := h.open(ctx, cfg, opts); err != nil {
		_ = h.Close(context.WithoutCancel(ctx)) // the first error is the one to act on
		return nil, h.redacted(err)
	}
	return h, nil
}

// Handler serves the HTTP routes, and each adapter under /NAME. It sets each
// request's deadlines from limits.client_body and limits.client_read, so give any
// wrapper of the [http.ResponseWriter] an Unwrap method. The time limits for
// headers and idle connections are your [http.Server]'s to set.
func (h *Host) Handler() http.Handler { return server.New(h.doors) }

// Logger is Options.Logger with the host's secrets masked. Use it for whatever
// may quote a request, such as an [http.Server]'s ErrorLog.
func (h *Host) Logger() *slog.Logger { return h.doors.Logger }

// Close stops the host and frees its data directory. Model calls are dropped,
// to be sent again by the next host; tool calls in flight get time to finish.
// It returns within limits.shutdown_grace, or when ctx ends, whatever a plugin,
// tool or upstream service does, and loses nothing either way.
func (h *Host) Close(ctx context.Context) error {
	h.closeOnce.Do(func() { h.closeErr = h.close(ctx) })
	return h.closeErr
}

func (h *Host) close(ctx context.Context) error {
	// Runs get most of the grace, and the last tenth is left for the process to exit.
	ctx, cancel := context.WithTimeout(ctx, h.grace*9/10)
	defer cancel()
	if h.service != nil {
		drain, cancel := context.WithTimeout(ctx, h.grace*7/10)
		defer cancel()
		h.service.Close(drain)
	}
	done := make(chan error, 1)
	go func() {
		var errs []error
		for _, release := range slices.Backward(h.closers) {
			errs = append(errs, release(ctx))
		}
		done <- errors.Join(errs...)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("storage did not close in time; the data directory stays locked until it does")
	}
}
