package mcpdoor_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestALostCallIsRecovered(t *testing.T) {
	for _, version := range generations {
		t.Run(version, func(t *testing.T) {
			s := open(t)
			first := s.connectWith(version, "ann", "/mcp/slow", http.Header{})
			ctx, hangUp := context.WithCancel(t.Context())
			go func() { <-s.called; hangUp() }()
			noticed := make(chan struct{}, 1)
			s.wrap.Store(new(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if next.ServeHTTP(w, r); r.Context().Err() != nil {
					noticed <- struct{}{}
				}
			}))
			if _, err := first.try(ctx, "run_agent", `{"task":"lost"}`, nil); !errors.Is(err, context.Canceled) {
				t.Fatalf("the call ended with %v", err)
			}
			<-noticed // the hang-up has ended the wait, though the run goes on
			s.wrap.Store(nil)
			s.release()

			second := s.connectWith(version, "ann", "/mcp/slow", http.Header{})
			listed := second.call("recover_runs", `{}`)
			handle, _, _ := strings.Cut(listed.text[strings.Index(listed.text, "\n")+1:], " ")
			equal(t, "the result", second.resume(handle).text, slowAnswer)
			equal(t, "pending", second.pending(), "")
			equal(t, "the result again", second.resume(handle).text, slowAnswer)
			equal(t, "model calls", s.modelCalls.Load(), 1)
		})
	}
}

func TestOnlyACollectedResultLeavesTheList(t *testing.T) {
	s := open(t)
	c := s.connect("ann", "/hasty/slow")
	var handles []string
	for _, task := range []string{"one", "two", "three"} {
		handles = append(handles, c.run(task).Handle)
	}
	if r := c.resume(handles[0]); r.isError || !api.State(r.State).Active() || !strings.Contains(r.text, handles[0]) {
		t.Errorf("a run under way gave %+v", r)
	}
	equal(t, "pending", c.pending(), "three two one")

	// Neither finishing nor a read by another door collects a result.
	s.release()
	for _, handle := range handles {
		if _, err := s.host.As(api.Caller{Tenant: "acme", Subject: "ann", Role: api.RoleClient}).Wait(t.Context(), handle); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "pending", c.pending(), "three two one")
	equal(t, "the result", c.resume(handles[1]).Output, slowAnswer)
	equal(t, "pending", c.pending(), "three one")

	direct := s.connect("ann", "/mcp/slow")
	equal(t, "the result", direct.run("four").text, slowAnswer)
	equal(t, "pending", direct.pending(), "three one")
}

// A brokenWriter fails as a lost connection does.
type brokenWriter struct {
	http.ResponseWriter
	write, flush error
}

func (w brokenWriter) Write(p []byte) (int, error) {
	if w.write != nil {
		return 0, w.write
	}
	return len(p), nil
}

func (w brokenWriter) FlushError() error { return w.flush }

func TestAResultThatWasNotSentStaysListed(t *testing.T) {
	s := open(t)
	broken := errors.New("broken pipe")
	for task, w := range map[string]brokenWriter{
		"unwritten": {write: broken},
		"unflushed": {flush: broken},
		"buffered":  {flush: http.ErrNotSupported},
	} {
		w.ResponseWriter = httptest.NewRecorder()
		s.host.Handler().ServeHTTP(w, request(t, "/mcp/echo", toolCall("run_agent", `{"task":"`+task+`"}`)))
		equal(t, task+" is listed", strings.Contains(s.connect("ann", "/mcp/echo").pending(), task), task != "buffered")
	}
}

func TestASealedAgentsRunsCanStillBeCollected(t *testing.T) {
	s := open(t)
	c := s.connect("ann", "/hasty/slow")
	handle := c.run("doomed").Handle
	if _, err := s.host.As(api.Caller{Tenant: "acme", Subject: "ops", Role: api.RoleOperator}).Seal(t.Context(), "slow", api.NewSeal{}); err != nil {
		t.Fatal(err)
	}
	equal(t, "a new run", c.run("late").Error.Code, "agent_sealed")
	equal(t, "pending", c.pending(), "doomed")
	if r := c.resume(handle); !r.isError || r.State != "cancelled" {
		t.Errorf("got %+v", r)
	}
	equal(t, "pending", c.pending(), "")
}
