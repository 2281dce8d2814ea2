package sandbox

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

// novelty is a field that neither side knows.
var novelty = object{"list": []any{1.5, nil, true, object{"op": "describe"}}, "bytes": []byte{0xc1}}

func TestHostCopesWithNewerManifest(t *testing.T) {
	m := load(t, stub{Manifest: pack(object{"new": novelty, "describe": object{
		"abi": abi.Version, "new": novelty, "features": []any{"time-travel"},
		"plugins": []any{
			object{"kind": "provider", "name": "usable", "new": novelty},
			object{"kind": "oracle", "name": "of-a-new-kind"},
			object{"kind": "ledger", "name": "needy", "capabilities": []any{"tape"}},
		},
	}})}.Wasm(), Options{})

	if name := provider(t, m).Info().Name; name != "usable" || len(m.Plugins()) != 3 {
		t.Errorf("bound %q out of %v", name, m.Plugins())
	}
	_, err := m.Bind(Binding{Kind: abi.KindLedger, Grant: &Grant{Capability: abi.CapSQL}})
	wantError(t, err, "ledger needy", "tape")
	wantCode(t, err, abi.Unsupported)
}

func TestHostCopesWithNewerReplies(t *testing.T) {
	extism := provider(t, load(t, build(t, extismGuestPath), Options{}))
	for name, answerWith := range map[string]func(object) (*abi.Reply, error){
		"direct": func(reply object) (*abi.Reply, error) {
			return provider(t, load(t, stub{Reply: pack(reply)}.Wasm(), Options{})).Call(t.Context(), "a", stepRequest(""))
		},
		"extism": func(reply object) (*abi.Reply, error) {
			text, err := json.Marshal(reply)
			must(t, err)
			return extism.Call(t.Context(), "a", stepRequest("raw "+string(text)))
		},
	} {
		got, err := answerWith(object{"new": novelty, "step": object{"new": novelty, "actions": []any{
			object{"kind": "delta", "delta": object{"new": novelty, "part": object{"kind": "text", "new": novelty, "text": "hi"}}},
			object{"kind": "teleport", "teleport": novelty},
		}}})
		must(t, err)
		want := &abi.Reply{Step: &abi.StepResult{Actions: []abi.Action{
			{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: "hi"}}},
			{Kind: "teleport"},
		}}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", name, diff)
		}

		_, err = answerWith(object{"error": object{"code": "too_early", "message": "wait", "new": novelty}})
		wantError(t, err, "wait")
		wantCode(t, err, abi.Internal)
	}
}

func TestHostCopesWithNewerHostRequests(t *testing.T) {
	book, logger := newLogBook()
	extism := provider(t, load(t, build(t, extismGuestPath), Options{Logger: logger}))
	for name, ask := range map[string]func(object) abi.HostReply{
		"direct": func(req object) (got abi.HostReply) {
			p := provider(t, load(t, stub{Ask: pack(req), Reply: stateOnly}.Wasm(), Options{Logger: logger}))
			reply, err := p.Call(t.Context(), "a", stepRequest(""))
			must(t, err)
			_, err = got.UnmarshalMsg(reply.Step.State)
			must(t, err)
			return got
		},
		"extism": func(req object) (got abi.HostReply) {
			text, err := json.Marshal(req)
			must(t, err)
			answer, err := do(t.Context(), extism, "a", "ask "+string(text))
			must(t, err)
			must(t, json.Unmarshal([]byte(answer), &got))
			return got
		},
	} {
		got := ask(object{"capability": "log", "new": novelty, "log": object{"message": "hi", "level": 99, "new": novelty}})
		if log := book.take(); got.Error != nil || !strings.Contains(log, "level=ERROR ") || !strings.Contains(log, "text=hi") {
			t.Errorf("%s: got %v, and the log %q", name, got.Error, log)
		}
		for _, c := range []struct {
			req  object
			want abi.Code
		}{
			{object{"capability": "tape", "tape": novelty}, abi.Unsupported},
			{object{"capability": "sql", "sql": object{}}, abi.Denied},
			{object{"capability": "log"}, abi.Invalid},
			{object{"capability": 7}, abi.Invalid},
		} {
			if got := ask(c.req); got.Error == nil || got.Error.Code != c.want {
				t.Errorf("%s: %v gave %+v, want %s", name, c.req, got.Error, c.want)
			}
		}
	}
}

func TestGoSDKCopesWithNewerHost(t *testing.T) {
	m := load(t, build(t, directGuestPath), Options{})
	m.program.codec = newerHost{}

	wantAnswer(t, provider(t, m), "a", "hello", "hello")

	db := &database{answer: func(context.Context, string) string { return "row" }}
	if answer, err := get(t.Context(), db.bind(t, m, "rogue-sql"), "sql select"); answer != "row" {
		t.Errorf("got %q, %v", answer, err)
	}

	describe := &abi.Describe{ABI: abi.Version, Features: []abi.Feature{"time-travel"}}
	_, err := provider(t, m).Call(t.Context(), "a", &abi.Request{Op: abi.OpDescribe, Describe: describe})
	must(t, err)

	_, err = provider(t, m).Call(t.Context(), "a", &abi.Request{Op: "teleport"})
	wantError(t, err, "teleport")
	wantCode(t, err, abi.Unsupported)
}

// newerHost adds unknown fields to every object that the host sends.
type newerHost struct{ msgpackCodec }

func (newerHost) encode(_ []byte, message msgp.Marshaler) ([]byte, error) {
	tree, _, err := msgp.ReadIntfBytes(pack(message))
	extend(tree)
	return pack(tree), err
}

func extend(tree any) {
	switch tree := tree.(type) {
	case object:
		for _, child := range tree {
			extend(child)
		}
		tree["new"] = novelty
	case []any:
		for _, child := range tree {
			extend(child)
		}
	}
}
