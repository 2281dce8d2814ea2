// Package upstream plays everything that a target calls: an OpenAI-compatible
// model and HTTP tools. They follow scripts, count calls, and can hold a call
// open while the target is killed.
package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// The parties that are not tools. A tool's party is its name.
const (
	Model = "the model"
	// Elsewhere is the origin that redirects lead to. No credential belongs there.
	Elsewhere = "another origin"
)

const maxRequest = 16 << 20

// A Received is one whole request from the target.
type Received struct {
	Party string
	// Task is the marker, such as "#greet", of a model call's task.
	Task string
	// Turn and Try are as in [Line].
	Turn, Try int
	// Key is the Idempotency-Key header.
	Key string
	// Bearer is its bearer token, unless it was refused for having another.
	Bearer string
	// Text is the content of a model call's messages, or a tool call's body.
	Text string
	// Messages are a model call's, with each reply's results in the order of its
	// calls. Tools names those that it offers.
	Messages []Message
	Tools    []string
	// Raw is the request, less the credential if it belongs there.
	Raw []byte
	// Held is set once the answer has reached a [Hold].
	Held bool
}

// Credentials are the bearer tokens that the upstream expects.
type Credentials struct {
	Model, Tools string
	// Vaulted may each stand in for either.
	Vaulted []string
}

// expected returns the bearer token that a request should have: a vault's if it has one, and otherwise usual.
func (c Credentials) expected(r *http.Request, usual string) string {
	for _, token := range c.Vaulted {
		if r.Header.Get("Authorization") == "Bearer "+token {
			return token
		}
	}
	return usual
}

// Options say how an upstream is reached, and what it expects.
type Options struct {
	// Host is named in the URLs, and is loopback if empty. Given an address or
	// localhost, the upstream listens there alone. Another name, such as a
	// container's for its host, may mean nothing here, so then it listens everywhere.
	Host        string
	Credentials Credentials
	// BeyondCore lets a model call begin with the history of earlier tasks, and
	// demands distinct ids and well-formed arguments of the tool calls in it.
	BeyondCore bool
}

// An Upstream is three origins. It is safe for concurrent use.
type Upstream struct {
	// ModelURL ends in /v1. A tool is at ToolsURL/NAME.
	ModelURL, ToolsURL string

	host         string
	elsewhereURL string
	credentials  Credentials
	beyondCore   bool
	log          *timeline.Timeline
	servers      []*http.Server
	released     chan struct{}
	release      sync.Once
	holding      atomic.Int64
	interfered   atomic.Bool

	mu         sync.Mutex
	scripts    map[string]Script // by task marker or tool name
	received   []*Received
	violations []error
}

// Start returns an upstream that is listening.
func Start(opts Options, log *timeline.Timeline) (*Upstream, error) {
	u := &Upstream{
		host: cmp.Or(opts.Host, "127.0.0.1"), credentials: opts.Credentials, beyondCore: opts.BeyondCore,
		log: log, released: make(chan struct{}), scripts: map[string]Script{},
	}
	var errs [3]error
	u.elsewhereURL, errs[0] = u.listen(u.serveElsewhere)
	u.ToolsURL, errs[1] = u.listen(u.serveTool)
	u.ModelURL, errs[2] = u.listen(u.serveModel)
	u.ModelURL += "/v1"
	if err := errors.Join(errs[:]...); err != nil {
		u.Close()
		return nil, fmt.Errorf("start the upstream: %w", err)
	}
	return u, nil
}

func (u *Upstream) listen(serve func(http.ResponseWriter, *http.Request, []byte)) (url string, err error) {
	ip := net.ParseIP(u.host)
	if u.host == "localhost" {
		ip = net.IPv4(127, 0, 0, 1)
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return "", err
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
			if err != nil {
				panic(http.ErrAbortHandler) // a request cut short by a kill has no effect
			}
			serve(w, r, body)
		}),
	}
	u.servers = append(u.servers, server)
	go func() { _ = server.Serve(l) }() // until Close
	return "http://" + net.JoinHostPort(u.host, strconv.Itoa(l.Addr().(*net.TCPAddr).Port)), nil
}

// Close drops every connection.
func (u *Upstream) Close() {
	for _, server := range u.servers {
		server.Close()
	}
}

// ScriptModel sets what the model does for tasks that hold the marker.
func (u *Upstream) ScriptModel(marker string, s Script) error { return u.script(marker, s, true) }

// ScriptTool sets what a tool does.
func (u *Upstream) ScriptTool(name string, s Script) error { return u.script(name, s, false) }

func (u *Upstream) script(name string, s Script, model bool) error {
	if err := s.check(model); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.scripts[name] = s
	return nil
}

// Release lets every held call go on, and makes later holds do nothing.
func (u *Upstream) Release() { u.release.Do(func() { close(u.released) }) }

// Holding returns how many calls are being held now.
func (u *Upstream) Holding() int {
	select {
	case <-u.released:
		return 0 // even if some have yet to notice
	default:
		return int(u.holding.Load())
	}
}

// Interfered reports whether a script has held, failed or broken a call.
func (u *Upstream) Interfered() bool { return u.interfered.Load() }

// Received returns the requests so far, in order of arrival.
func (u *Upstream) Received() []Received {
	u.mu.Lock()
	defer u.mu.Unlock()
	all := make([]Received, len(u.received))
	for i, r := range u.received {
		all[i] = *r
	}
	return all
}

// Violation returns the first way in which a request broke the contract, if any did.
func (u *Upstream) Violation() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.violations) == 0 {
		return nil
	}
	return u.violations[0]
}

// receive records a call, numbers its try, and returns its script.
func (u *Upstream) receive(call *Received) Script {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.received = append(u.received, call)
	for _, r := range u.received {
		if r.Party == call.Party && r.Task == call.Task && r.Turn == call.Turn {
			call.Try++
		}
	}
	if call.Party == Model {
		u.log.Add(timeline.Effect, "the model is called for %s, turn %d, try %d", call.Task, call.Turn, call.Try)
		return slices.Clone(u.scripts[call.Task])
	}
	u.log.Add(timeline.Effect, "%s is called, try %d, with the key %q: %s", call.Party, call.Try, call.Key, call.Text)
	return slices.Clone(u.scripts[call.Party])
}

// refuse answers a call that breaks the contract.
func (u *Upstream) refuse(w http.ResponseWriter, call *Received, err error) {
	err = fmt.Errorf("a call to %s broke the contract: %w", call.Party, err)
	u.log.Add(timeline.Effect, "%v", err)
	u.mu.Lock()
	u.violations = append(u.violations, err)
	u.mu.Unlock()
	writeError(w, http.StatusBadRequest, err.Error())
}

// interfere carries out the actions that the model and the tools share, and
// reports whether the answer is over.
func (u *Upstream) interfere(w http.ResponseWriter, r *http.Request, call *Received, line Line) (over bool) {
	u.log.Add(timeline.Fault, "%s: %s %s", call.Party, line.Action, line.Value)
	u.interfered.Store(true)
	switch line.Action {
	case Hold:
		u.holding.Add(1)
		defer u.holding.Add(-1)
		u.mu.Lock()
		call.Held = true
		u.mu.Unlock()
		select {
		case <-u.released:
			return false
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	case Fail:
		status, message := line.failure()
		w.Header().Set("Retry-After", "0")
		writeError(w, status, message)
	case Redirect:
		http.Redirect(w, r, u.elsewhereURL+r.URL.Path, http.StatusTemporaryRedirect)
	default:
		panic(http.ErrAbortHandler) // how a handler drops its connection
	}
	return true
}

func (u *Upstream) serveElsewhere(w http.ResponseWriter, r *http.Request, body []byte) {
	u.receive(&Received{Party: Elsewhere, Text: string(body), Raw: raw(r, body, "")})
	writeError(w, http.StatusNotFound, "nothing is here")
}

// raw returns a request as text, without the given bearer token's own header.
func raw(r *http.Request, body []byte, credential string) []byte {
	text := fmt.Appendf(nil, "%s %s\n", r.Method, r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			if name != "Authorization" || value != "Bearer "+credential {
				text = fmt.Appendf(text, "%s: %s\n", name, value)
			}
		}
	}
	return append(text, body...)
}

// checkPost checks what every call has in common.
func checkPost(r *http.Request, credential string) error {
	if r.Method != http.MethodPost {
		return fmt.Errorf("the method is %s, not POST", r.Method)
	}
	if r.Header.Get("Authorization") != "Bearer "+credential {
		return errors.New(`the Authorization header is not "Bearer" and the secret that the set-up names`)
	}
	return nil
}
