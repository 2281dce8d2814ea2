// Package sandbox runs Wasm plugins, and bounds what they can reach and cost.
//
// A [Sandbox] loads a file as a [Module]. Binding one of a module's plugins to
// its config and grant gives a [Plugin], whose calls run on pooled instances.
// All of these are safe for concurrent use.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// Options configure a [Sandbox]. A limit left at zero takes its default.
type Options struct {
	// CacheDir keeps compiled code between starts. If it is empty or cannot be
	// used, every start compiles.
	CacheDir string
	// MaxFile bounds a module's size (64 MiB), and MaxMemory the linear memory
	// and tables of one instance (128 MiB).
	MaxFile, MaxMemory int64
	// CallTimeout bounds one call (5 s), leaving out the time it waits for an
	// instance or spends inside a granted capability.
	CallTimeout time.Duration
	// MaxInstances caps the instances of all adapters and providers (16).
	MaxInstances int
	// Logger receives what plugins log and print.
	Logger *slog.Logger
	// Redact masks secrets in errors and in what goes to Logger. The tenant is empty for text that is none's.
	Redact func(tenant, text string) string
	// Rewrite, if set, may change each encoded request. Tests of plugins use it
	// to pose as a newer host.
	Rewrite func(request []byte) []byte
}

// closeWait is how long Close waits for interrupted calls to unwind.
const closeWait = time.Second

var errClosed = errors.New("the host is shutting down")

// A Sandbox owns compiled modules and their instances.
type Sandbox struct {
	opts   Options
	shared *pool // for adapters and providers

	// ctx ends with Close. Every instance's context descends from it.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	working  sync.WaitGroup // loads and calls in progress
	released chan struct{}  // closed once everything is freed

	loading chan struct{} // a lock that a context can abandon

	mu       sync.Mutex
	closed   bool
	programs map[string]*program // those with an open handle, by digest
}

// New returns an empty sandbox. It lives until Close, whatever becomes of the
// context.
func New(_ context.Context, opts Options) (*Sandbox, error) {
	if opts.MaxFile < 0 || opts.MaxMemory < 0 || opts.CallTimeout < 0 || opts.MaxInstances < 0 {
		return nil, errors.New("limits.plugin_file, plugin_memory, plugin_call and plugin_instances cannot be negative")
	}
	opts.MaxFile = cmp.Or(opts.MaxFile, 64<<20)
	opts.MaxMemory = cmp.Or(opts.MaxMemory, 128<<20)
	opts.CallTimeout = cmp.Or(opts.CallTimeout, 5*time.Second)
	opts.MaxInstances = cmp.Or(opts.MaxInstances, 16)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Redact == nil {
		opts.Redact = func(_, text string) string { return text }
	}

	s := &Sandbox{
		opts:     opts,
		released: make(chan struct{}),
		loading:  make(chan struct{}, 1),
		programs: make(map[string]*program),
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.shared = newPool(s.ctx, sharedPolicy(opts.MaxInstances))
	return s, nil
}

// Close interrupts the calls in progress, and makes later ones fail. It does
// not wait for a call that is stuck inside a capability: the last call to end
// frees what is left.
func (s *Sandbox) Close(ctx context.Context) error {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		s.cancel(errClosed)
		go s.release()
	}
	s.mu.Unlock()

	select {
	case <-s.released:
	case <-ctx.Done():
	case <-time.After(closeWait):
	}
	return nil
}

func (s *Sandbox) release() {
	defer close(s.released)
	s.working.Wait()
	s.mu.Lock()
	programs := s.programs
	s.programs = nil
	s.mu.Unlock()
	for _, prog := range programs {
		s.free(prog)
	}
}

// enter keeps the sandbox from being freed until s.working.Done.
func (s *Sandbox) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	s.working.Add(1)
	return nil
}

// errorf is fmt.Errorf with the message redacted and cut to a bounded length.
func (s *Sandbox) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &redactedError{message: s.clean(err.Error(), maxErrorBytes), cause: errors.Unwrap(err)}
}

type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string { return e.message }
func (e *redactedError) Unwrap() error { return e.cause }

// byteSize writes a limit as an operator would.
func byteSize(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
