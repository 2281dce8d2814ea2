// Package toolserver is the host's client for MCP tool servers, over a child's
// standard input and output or over Streamable HTTP. It keeps a server
// connected, knows its tools, and never sends a call twice.
package toolserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/internal/redact"
)

const (
	defaultTimeout   = time.Minute
	defaultMaxResult = 1 << 20
	// How long Close waits for what it has killed to be gone.
	reapTime = 500 * time.Millisecond
	// The least time between two listings, however often a server asks.
	relistPause = 100 * time.Millisecond
)

var (
	errStopped = errors.New("the tool server was stopped")
	errRetired = errors.New("the tool server is no longer in the config")
)

// Options say how to reach a server: by Command if there is one, or else by URL.
type Options struct {
	Name string

	Command []string
	Dir     string
	// Env is the child's whole environment, as NAME=value.
	Env []string

	// Credential goes bare in CredentialHeader, or as a bearer token if that is empty.
	URL, Credential, CredentialHeader string

	// Timeout bounds one call, and one attempt to start.
	Timeout   time.Duration
	MaxResult int64 // limits.tool_result
	Secrets   *redact.Source
	Logger    *slog.Logger
	// Changed is called when [Server.Tools] has a new list that [Start] did not wait
	// for. It runs on a goroutine of its own, and may use the server.
	Changed func()
}

// maxMessage bounds one message. It leaves room for a result's escapes, for its
// structured copy, and for images, none of which count towards MaxResult.
func (o *Options) maxMessage() int64 { return 8<<20 + 8*min(o.MaxResult, 1<<40) }

// A Server is a tool server that is kept running. It is safe for concurrent use.
type Server struct {
	opts Options

	life    context.Context // ends when the server is to stop
	stop    context.CancelCauseFunc
	grace   context.Context // ends when there is no time left to stop politely
	hurry   context.CancelFunc
	done    chan struct{} // closed when it has stopped
	changed chan struct{}

	mu      sync.Mutex
	link    *link         // nil between connections
	linked  chan struct{} // closed and replaced at each new link
	tools   []Tool
	listed  bool
	failure error // why there is no link
	calls   int
	started bool // Start has returned
	retired bool
}

// Start returns after the first attempt to connect and list the tools, or when
// ctx ends. After a failure it goes on trying, until it is retired or closed.
func Start(ctx context.Context, opts Options) *Server {
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	opts.MaxResult = cmp.Or(opts.MaxResult, defaultMaxResult)
	opts.Secrets = cmp.Or(opts.Secrets, redact.NewSource())
	if opts.Credential != "" {
		opts.Secrets.Add(opts.Credential)
	}
	log := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Logger = slog.New(redact.Handler(log.Handler(), opts.Secrets)).With("tool_server", opts.Name)

	s := &Server{
		opts: opts, done: make(chan struct{}), changed: make(chan struct{}, 1), linked: make(chan struct{}),
		failure: errors.New("it is still starting: wait for it"),
	}
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.grace, s.hurry = context.WithCancel(context.Background())
	first, tried := context.WithCancel(ctx)
	go s.supervise(tried)
	<-first.Done()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.started = true
	if opts.Changed != nil {
		go s.announce()
	}
	return s
}

// Tools returns the last list that was got, sorted by name. It fails only if
// there has never been one.
func (s *Server) Tools() ([]Tool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.listed {
		return nil, fmt.Errorf("tool server %q has not listed its tools: %w", s.opts.Name, s.failure)
	}
	return slices.Clone(s.tools), nil
}

// Retire refuses new calls, and stops the server once those in flight have
// ended. It does not block.
func (s *Server) Retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	if s.calls == 0 {
		s.stop(errRetired)
	}
}

// Close breaks off the calls in flight and stops the server. A child that is
// still there when ctx ends is killed.
func (s *Server) Close(ctx context.Context) {
	s.stop(errStopped)
	select {
	case <-s.done:
	case <-ctx.Done():
		s.hurry()
		sleep(s.done, reapTime)
	}
}

// Done is closed once the server has stopped.
func (s *Server) Done() <-chan struct{} { return s.done }

// announce has its own goroutine, so that a slow Changed holds nothing up.
func (s *Server) announce() {
	for s.life.Err() == nil {
		select {
		case <-s.changed:
			s.opts.Changed()
		case <-s.life.Done():
		}
	}
}

// supervise makes one link after another, and calls tried after each attempt.
func (s *Server) supervise(tried func()) {
	var closing sync.WaitGroup
	defer close(s.done)
	defer closing.Wait()
	for again := (retry{}); s.life.Err() == nil; {
		l := newLink(s.life, &s.opts)
		tools, err := l.connect(s.grace)
		began := time.Now()
		if err == nil {
			s.publish(l, tools)
			tried()
			err = s.follow(l)
		}
		s.withdraw(l, err)
		tried()
		if len(s.opts.Command) > 0 {
			l.close(s.grace) // two children could fight over a file or a port
		} else {
			closing.Go(func() { l.close(s.grace) })
		}
		again.wait(s.life, began)
	}
}

// follow keeps the list up to date until the link is of no more use.
func (s *Server) follow(l *link) error {
	for {
		select {
		case <-l.usable.Done():
			return context.Cause(l.usable)
		case <-l.stale:
		}
		ctx, cancel := l.attempt()
		tools, err := l.list(ctx)
		cancel()
		if err != nil {
			return err
		}
		s.publish(l, tools)
		sleep(l.usable.Done(), relistPause)
	}
}

func (s *Server) publish(l *link, tools []Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started && (!s.listed || !slices.Equal(tools, s.tools)) {
		signal(s.changed)
	}
	s.tools, s.listed, s.failure = tools, true, nil
	if s.link != l {
		s.link = l
		close(s.linked)
		s.linked = make(chan struct{})
	}
}

// withdraw takes a link out of service. No call joins it afterwards.
func (s *Server) withdraw(l *link, cause error) {
	reason, _ := brief(s.opts.Secrets.Redactor(), l.explain(cause))
	l.fail(cause)
	s.mu.Lock()
	isNews := s.failure == nil || s.failure.Error() != reason
	s.link, s.failure = nil, errors.New(reason)
	s.mu.Unlock()
	if isNews && s.life.Err() == nil {
		s.opts.Logger.Warn("a tool server is down, and will be tried again", "error", reason)
	}
}

// signal leaves a note in a channel that holds one, unless it has one already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
