package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/plugins/provider/openai"
)

// Books are a meter's records and the model's service, side by side, so that each can be held
// to the other. They outlast the hosts of their node. Each agent has one run at a time.
type books struct {
	*node

	mu      sync.Mutex
	entries []*entry
	// hook comes before each call of the meter takes effect, and written after. Either may be nil.
	hook    func(ctx context.Context, verb string) error
	written func()
	// script has the service's next answers, by agent. Past its end the model says "done".
	script map[string][]string
	// own is the tenant's key, if it has one.
	own string
}

// An entry is all that is known of one key.
type entry struct {
	api.ModelCall
	reserved bool
	// sentWith is the credential of its request, and reported what the service said that it cost.
	sentWith string
	reported api.Tokens
	verb     string
	tokens   api.Tokens
	told     int
}

const operatorKey, slowAnswer = "key-of-the-operator", "an-answer-that-takes-a-minute"

func newBooks(t *testing.T) *books {
	b := &books{script: map[string][]string{}}
	b.node = newNode(t, transport(b.serve), func(parts *catalog.Parts, client *egress.Client) {
		to := must(client.Endpoint("http://model/v1", "", "", 0))
		parts.Credentials, parts.Vault = map[string]string{"key": operatorKey}, b
		parts.Providers = map[string]catalog.Provider{"gpt": {
			Plugin: native{openai.Plugin(), `{"model":"m"}`}, Endpoint: config.Endpoint{URL: "http://model/v1", Secret: "key"},
			Call: func(ctx context.Context, plugin effect.Plugin, call effect.ModelCall) (effect.Reply, error) {
				return (&effect.Model{Plugin: plugin, Endpoint: to.With(call.Credential), MaxReply: 1 << 20, MaxDepth: 64}).Call(ctx, call)
			},
		}}
		parts.Config.Agents = map[string]config.Agent{
			"lead":  {Provider: "gpt", Instructions: "lead", Delegates: []string{"child"}, Sealable: true},
			"child": {Provider: "gpt", Instructions: "child"},
		}
	})
	b.useMeter(true)
	return b
}

// useMeter kills the host, and starts one with the meter or without.
func (b *books) useMeter(on bool) {
	if b.meter = nil; on {
		b.meter = func(h *host) api.Meter { return bookkeeper{b, h} }
	}
	b.restart()
}

func (b *books) set(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *books) Lookup(_, _, _ string) (fields map[string]string, _ error) {
	b.set(func() {
		if b.own != "" {
			fields = map[string]string{api.DefaultField: b.own}
		}
	})
	return fields, nil
}

func (b *books) begin(script ...string) string {
	b.set(func() { b.script["lead"] = script })
	return must(b.submit(api.Submission{Agent: "lead", Task: "task", Key: time.Now().String()})).ID
}

// serve is the model's service.
func (b *books) serve(r *http.Request) (*http.Response, error) {
	agent, answer, cost := gjson.Get(bodyOf(r), "messages.0.content").Str, "done", api.Tokens{}
	b.set(func() {
		if next := b.script[agent]; len(next) > 0 {
			answer, b.script[agent] = next[0], next[1:]
		}
		cost = api.Tokens{Input: int64(100 + len(b.entries)), Output: int64(len(answer))}
		if answer == "unreachable" || b.meter == nil {
			return
		}
		var last *entry
		for _, e := range b.entries {
			if e.Origin.Agent == agent && e.reserved {
				last = e
			}
		}
		if last == nil || last.sentWith != "" || last.verb != "" {
			b.t.Errorf("a request of %q has no reservation of its own; the last is %+v", agent, last)
			return
		}
		last.sentWith, last.reported = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), cost
	})
	delta, finish := `{"content":"`+answer+`"}`, "stop"
	switch answer {
	case "unreachable":
		return nil, errors.New("connection refused")
	case "hang":
		<-r.Context().Done()
		return respond(r, http.StatusOK, "")
	case "busy":
		return respond(r, http.StatusServiceUnavailable, "")
	case slowAnswer:
		time.Sleep(time.Minute)
	case "cut":
		finish = "length"
		fallthrough
	case "delegate":
		delta = `{"tool_calls":[{"index":0,"id":"c","function":{"name":"delegate","arguments":"{\"agent\":\"child\",\"task\":\"t\"}"}}]}`
	}
	return serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
		if answer != "broken" {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", finish, cost.Input, cost.Output)
		}
	}), r)
}

// A bookkeeper is the meter of one host. It hears nothing once that is dead.
type bookkeeper struct {
	*books
	of *host
}

func (k bookkeeper) Reserve(ctx context.Context, call api.ModelCall) error {
	return k.enter(ctx, "reserve", call, func(e *entry) {
		if e.reserved || e.verb != "" {
			k.t.Errorf("reserved again, or after its end: %+v", e)
		}
		e.reserved = true
	})
}

func (k bookkeeper) Settle(ctx context.Context, call api.ModelCall, tokens api.Tokens) error {
	return k.end(ctx, "settle", call, tokens)
}

func (k bookkeeper) Release(ctx context.Context, call api.ModelCall) error {
	return k.end(ctx, "release", call, api.Tokens{})
}

func (k bookkeeper) end(ctx context.Context, verb string, call api.ModelCall, tokens api.Tokens) error {
	return k.enter(ctx, verb, call, func(e *entry) {
		if e.told > 0 && (e.verb != verb || e.tokens != tokens) || verb == "settle" && call != e.ModelCall {
			k.t.Errorf("told to %s %+v with %+v, after %+v", verb, call, tokens, e)
		}
		e.verb, e.tokens, e.told = verb, tokens, e.told+1
	})
}

func (k bookkeeper) enter(ctx context.Context, verb string, call api.ModelCall, write func(*entry)) error {
	var hook func(context.Context, string) error
	if k.set(func() { hook = k.hook }); hook != nil && !k.of.ledger.Dead() {
		if err := hook(ctx, verb); err != nil {
			return err
		}
	}
	if k.of.ledger.Dead() {
		return errors.New("a dead host calls nothing")
	}
	k.set(func() {
		if write(k.entry(call)); k.written != nil {
			k.written()
		}
	})
	return nil
}

func (b *books) entry(call api.ModelCall) *entry {
	for _, e := range b.entries {
		if e.Key == call.Key {
			return e
		}
	}
	b.entries = append(b.entries, &entry{ModelCall: call})
	return b.entries[len(b.entries)-1]
}

// ends gives how each key has ended, in the order that the meter first heard of them.
func (b *books) ends() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var ends []string
	for _, e := range b.entries {
		switch {
		case e.verb == "":
			ends = append(ends, "open")
		case e.tokens.Unknown:
			ends = append(ends, "unknown")
		default:
			ends = append(ends, e.verb)
		}
	}
	return strings.Join(ends, " ")
}

// audit holds the books to the service and to the runs, and returns how many verdicts were repeated.
func (b *books) audit() (repeats int) {
	t := b.t
	t.Helper()
	time.Sleep(time.Hour)
	var billed, used api.Usage
	intents := 0
	for _, listed := range b.runs() {
		runs := []api.Run{listed}
		if listed.Parent != "" {
			continue
		}
		used.InputTokens, used.OutputTokens = used.InputTokens+listed.Usage.InputTokens, used.OutputTokens+listed.Usage.OutputTokens
		for i := 0; i < len(runs); i++ {
			for _, e := range must(b.host.Events(t.Context(), caller, runs[i].ID, 0)).Events {
				if e.Type == api.EventDelegated {
					runs = append(runs, b.get(e.Run))
				} else if e.Type == api.EventModelCalled && e.Effect != "" {
					intents++
				}
			}
		}
	}
	equal(t, "runs that still owe", len(must(b.host.store.Unfinished(t.Context()))), 0)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		switch {
		case e.verb == "", e.verb == "settle" && !e.reserved, e.verb == "release" && e.sentWith != "",
			e.verb == "settle" && !e.tokens.Unknown && e.tokens != e.reported,
			e.sentWith != "" && (e.sentWith == operatorKey) != (e.Credential == api.FromConfig):
			t.Errorf("a wrong entry: %+v", e)
		}
		billed.InputTokens, billed.OutputTokens = billed.InputTokens+e.tokens.Input, billed.OutputTokens+e.tokens.Output
		repeats += e.told - 1
	}
	equal(t, "keys, against intents", len(b.entries), intents)
	equal(t, "the tokens billed, against the runs'", billed, used)
	return repeats
}
