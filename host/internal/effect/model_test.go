package effect_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/redact"
)

func fail(message string) abi.Action {
	return abi.Action{Kind: abi.ActionFail, Error: &abi.Error{Message: message}}
}

func TestLastStepsTextIsTheTail(t *testing.T) {
	for _, last := range []abi.Action{finish, fail("no")} {
		got := call(t, model(scripted(do(say("One."), last)), nil))
		if len(got.texts) > 0 || got.Tail != "One." {
			t.Errorf("%s: got %+v", last.Kind, got)
		}
	}
}

func TestTextBeforeTheFirstRequestIsVoided(t *testing.T) {
	got := call(t, model(scripted(do(say("Void. Void."), pause), do(get), do(say("Kept."), finish)), reads()))
	if got.output() != "Kept." || got.resends != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestFramesCoalesceWhileProgressBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, w := piped()
		var batches []int
		watched := provider(func(req *abi.Request) (*abi.Reply, error) {
			if event := req.Step.Event; event.Kind == abi.EventFrames {
				batches = append(batches, len(event.Frames))
			}
			return native(oneRetry)(req)
		})
		go func() {
			for range 50 {
				fmt.Fprint(w, content("Some words. "))
				time.Sleep(time.Millisecond)
			}
			fmt.Fprint(w, stop)
			w.Close()
		}()
		r := &record{hook: func() error { time.Sleep(time.Second); return nil }}
		if _, err := model(watched, e).Call(t.Context(), r.modelCall()); err != nil || !cmp.Equal(batches, []int{1, 51}) || len(r.texts) != 1 {
			t.Errorf("batches of %v, texts %q, %v", batches, r.texts, err)
		}
	})
}

func TestFinishReadsToTheEndOfTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, w := piped()
		go fmt.Fprint(w, stop)
		if got := call(t, model(native(oneRetry), e)); got.err != nil {
			t.Fatal(got.err)
		}
		synctest.Wait()
		if _, err := io.WriteString(w, "\n"); err != nil {
			t.Error("the response was broken off, which costs its connection")
		}
		w.Close()
	})
}

func TestFaultyProviders(t *testing.T) {
	request := func(r abi.HTTPRequest) []abi.Action { return do(abi.Action{Kind: abi.ActionRequest, Request: &r}) }
	answer := func(reply *abi.Reply, err error) provider {
		return func(*abi.Request) (*abi.Reply, error) { return reply, err }
	}
	forever := func(a abi.Action) provider { return reacting(func(abi.Event) []abi.Action { return do(a) }) }
	for _, tc := range []struct {
		plugin provider
		code   api.Code
		words  string
	}{
		{answer(nil, errors.New("trap: "+secret)), api.CodePluginFailed, "trap: " + redact.Mask},
		{answer(&abi.Reply{Error: &abi.Error{Message: "oops"}}, nil), api.CodePluginFailed, "start event: oops"},
		{answer(&abi.Reply{}, nil), api.CodePluginFailed, "no step result"},
		{scripted(), api.CodePluginFailed, "after the start event"},
		{scripted(do(pause)), api.CodePluginFailed, "after the timer event"},
		{scripted(do(get)), api.CodePluginFailed, "after the end event"},
		{scripted(do(finish, say("x"))), api.CodePluginFailed, "not the last"},
		{scripted(do(abi.Action{Kind: abi.ActionDelta})), api.CodePluginFailed, "no delta"},
		{scripted(do(abi.Action{Kind: abi.ActionRequest})), api.CodePluginFailed, "no request"},
		{scripted(do(abi.Action{Kind: abi.ActionFail})), api.CodePluginFailed, "no error"},
		{scripted(do(abi.Action{Kind: abi.ActionSleep, Millis: -1})), api.CodePluginFailed, "negative"},
		{scripted(do(delta(0, abi.Part{Kind: abi.PartToolResult}))), api.CodePluginFailed, "tool_result"},
		{scripted(request(abi.HTTPRequest{Method: "GET", Path: "/../admin"})), api.CodePluginFailed, "stay under"},
		{forever(pause), api.CodePluginFailed, "sleep more than"},
		{forever(abi.Action{Kind: abi.ActionSleep, Millis: 600_000}), api.CodePluginFailed, "1h0m0s"},
		{forever(abi.Action{Kind: abi.ActionSleep, Millis: 1<<63 - 1}), api.CodePluginFailed, "1h0m0s"},
		{scripted(do(abi.Action{Kind: "dance"})), api.CodeUnsupported, `"dance"`},
		{scripted(do(delta(0, abi.Part{Kind: "hologram"}))), api.CodeUnsupported, `"hologram"`},
		{scripted(request(abi.HTTPRequest{Method: "GET", Framing: "morse"})), api.CodeUnsupported, `"morse"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			wantError(t, call(t, model(tc.plugin, reads(content("a")))).err, tc.code, tc.words)
		})
	}
	wantError(t, call(t, model(scripted(do(get)), nil)).err, api.CodePluginFailed, "set url")
}

func TestErrorsAreRedactedBeforeTheyAreCut(t *testing.T) {
	for pad := 1000; pad < 1030; pad++ {
		got := call(t, model(scripted(do(fail(strings.Repeat(".", pad)+secret+strings.Repeat("é", 1000)))), nil))
		if message := got.err.Error(); len(message) > 1100 || strings.Contains(message, secret[:3]) || got.Masked != 1 {
			t.Fatalf("%d masked in %q", got.Masked, message[pad-10:])
		}
	}
}

func TestProviderSeesNoEcho(t *testing.T) {
	e := loopback(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Echo", r.Header.Get("Authorization"))
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", secret, secret)
	})
	var seen strings.Builder
	got := call(t, model(reacting(func(event abi.Event) []abi.Action {
		fmt.Fprintf(&seen, "%v %s", event.Response, event.Frames)
		return map[abi.EventKind][]abi.Action{abi.EventStart: do(get), abi.EventEnd: do(finish)}[event.Kind]
	}), e))
	if strings.Count(seen.String(), redact.Mask) != 3 || got.masks() != 3 {
		t.Errorf("%d masks in %s", got.masks(), &seen)
	}
}

// endless repeats itself, with a pause before each read.
type endless struct {
	unit  string
	pause time.Duration
	ctx   context.Context
}

func (e endless) Read(buf []byte) (int, error) {
	select {
	case <-e.ctx.Done():
		return 0, e.ctx.Err()
	case <-time.After(e.pause):
		return copy(buf, strings.Repeat(e.unit, len(buf)/len(e.unit))), nil
	}
}

func TestEndlessStreamsEnd(t *testing.T) {
	for _, tc := range []struct {
		unit    string
		pause   time.Duration
		code    api.Code
		words   string
		resends int
	}{
		{content("a"), 0, api.CodeTooLarge, "limits.model_reply (1000 bytes)", 0},
		{content(""), 0, api.CodeTooLarge, "limits.model_reply", 0},
		{calling(`{"function":{"name":"f"}}`), 0, api.CodeTooLarge, "limits.model_reply", 0},
		{": alive\n", 0, api.CodeTooLarge, "limits.model_reply", 0},
		{"x", 0, api.CodeTooLarge, "limits.model_reply", 0},
		{": alive\n", time.Minute, api.CodeUpstreamFailed, "without adding to the reply", 1},
		{": alive\n", time.Hour, api.CodeUpstreamFailed, "timeout of 5m0s", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := model(native(oneRetry), inMemory(func(r *http.Request) io.Reader { return endless{tc.unit, tc.pause, r.Context()} }))
			m.MaxReply = 1000
			got := call(t, m)
			wantError(t, got.err, tc.code, tc.words)
			if got.resends != tc.resends || len(got.output()) > 1000 {
				t.Errorf("%q: %d resends, %d bytes", tc.unit, got.resends, len(got.output()))
			}
		})
	}
}

func TestEnvelopesAreNotReply(t *testing.T) {
	chunk := data(`{"id":"` + strings.Repeat("x", 500) + `","choices":[{"delta":{"content":"."}}]}`)
	m := model(native(oneRetry), reads(strings.Repeat(chunk, 4000)+stop))
	m.MaxReply = 4000
	if got := call(t, m); got.err != nil || len(got.output()) != 4000 {
		t.Errorf("%d bytes, %v", len(got.output()), got.err)
	}
	m.MaxReply--
	wantError(t, call(t, m).err, api.CodeTooLarge, "limits.model_reply")
}

func TestProgressErrorsComeBackUntouched(t *testing.T) {
	stopped := api.Errorf(api.CodeBudgetExhausted, "no more")
	for _, steps := range [][][]abi.Action{{do(get), do(say("Some words. "))}, {do(get), do(get)}} {
		requests := 0
		e := inMemory(func(*http.Request) io.Reader { requests++; return strings.NewReader("") })
		r := &record{hook: func() error { return stopped }}
		if _, err := model(scripted(steps...), e).Call(t.Context(), r.modelCall()); !errors.Is(err, stopped) || requests != 1 {
			t.Errorf("%v, after %d requests", err, requests)
		}
	}
}

func TestCancel(t *testing.T) {
	tell := abi.Action{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "DELETE", Path: "/job"}}
	for name, tc := range map[string]struct {
		cause       error
		first       abi.Action
		hang        time.Duration // in every step
		told, calls int
	}{
		"interrupted":    {cause: errors.New("shutdown"), first: get},
		"mid-stream":     {cause: effect.ErrCancelled, first: get, told: 1, calls: 1},
		"asleep":         {cause: effect.ErrCancelled, first: abi.Action{Kind: abi.ActionSleep, Millis: 60_000}, told: 1, calls: 1},
		"provider hangs": {cause: effect.ErrCancelled, first: get, hang: time.Minute, told: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				told, calls := make(chan bool, 9), make(chan bool, 9)
				e := inMemory(func(r *http.Request) io.Reader {
					if r.URL.Path == "/v1/job" && r.Context().Err() == nil {
						calls <- true
					}
					return endless{": alive\n", time.Minute, r.Context()}
				})
				plugin := reacting(func(event abi.Event) []abi.Action {
					if event.Kind == abi.EventCancel {
						told <- true
					}
					time.Sleep(tc.hang)
					return map[abi.EventKind][]abi.Action{abi.EventStart: do(tc.first), abi.EventCancel: do(tell)}[event.Kind]
				})
				ctx, cancel := context.WithCancelCause(t.Context())
				time.AfterFunc(time.Second, func() { cancel(tc.cause) })
				r, start := new(record), time.Now()
				_, err := model(plugin, e).Call(ctx, r.modelCall())
				took := time.Since(start) - time.Second
				time.Sleep(2 * time.Minute)
				if !errors.Is(err, context.Canceled) || took > 2*time.Second || len(told) != tc.told || len(calls) != tc.calls || r.resends > 0 {
					t.Errorf("%v after %v, %d cancel events, %d requests", err, took, len(told), len(calls))
				}
			})
		})
	}
}
