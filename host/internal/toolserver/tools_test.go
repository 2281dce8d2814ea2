package toolserver

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEveryPageIsListedAndChangesAreFollowed(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start()
		tools, err := r.Tools()
		if err != nil || len(tools) != 14 || !slices.IsSortedFunc(tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) }) {
			t.Fatalf("got %v, %v; want 14 tools in order", tools, err)
		}
		for i, name := range []string{"extra", "more"} {
			r.call("grow", `{"text":"`+name+`"}`)
			r.until("Changed is called", func() bool { return r.changes.Load() > int64(i) })
			if !r.offers(name) || r.changes.Load() != int64(i+1) {
				t.Errorf("after %d calls of Changed, %q is offered: %t", r.changes.Load(), name, r.offers(name))
			}
		}
	})
}

func TestToolsAreCanonicalAndUnusableOnesLeftOut(t *testing.T) {
	each(t, []string{"stdio", "http"}, func(t *testing.T, r *rig) {
		r.add("list", `{"ttlMs":3600000,"tools":[
			{"name":"z","description":"uses `+secret+`","inputSchema":{"type":"object", "maximum":9007199254740993,"a":1.0,"b":"\u0041"}},
			{"name":"reads","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"destructiveHint":true}},
			{"name":"writes","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":false}},
			{"name":"wrecks","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}},
			{"name":"titled","inputSchema":{"type":"object"},"annotations":{"title":"T"}},
			{"name":"titled","description":"again","inputSchema":{"type":"object"}},
			{"name":"string","inputSchema":{"type":"string"}}, {"name":"bare"}, {"name":"true","inputSchema":true}, null,
			{"name":"header","inputSchema":{"type":"object","properties":{"a":{"type":"object","x-mcp-header":"A"}}}}]}`)
		r.start()
		tools, err := r.Tools()
		if diff := cmp.Diff([]Tool{
			{Name: "reads", Schema: anyObject}, {Name: "titled", Schema: anyObject},
			{Name: "wrecks", Schema: anyObject, Writes: true}, {Name: "writes", Schema: anyObject, Writes: true},
			{Name: "z", Description: "uses [REDACTED]", Schema: `{"a":1,"b":"A","maximum":9007199254740993,"type":"object"}`},
		}, tools); diff != "" || err != nil {
			t.Error(diff, err)
		}
		for _, name := range []string{"string", "bare", "true", "header", "titled"} {
			if n := strings.Count(r.logged(), " tool="+name+" "); n != 1 {
				t.Errorf("%d warnings of %q, want 1", n, name)
			}
		}
		r.remove("list")
		r.call("grow", `{"text":"extra"}`)
		r.until("the list is got again, despite its ttlMs", func() bool { return r.offers("extra") })
	})
}

func TestAListIsBounded(t *testing.T) {
	t.Parallel()
	for name, list := range map[string]string{
		"pages": `{"tools":[],"nextCursor":"more"}`,
		"tools": `{"tools":[` + strings.Repeat(`{"name":"a"},`, maxTools) + `{"name":"a"}]}`,
		"bytes": fmt.Sprintf(`{"tools":[{"name":"a","description":%q}],"nextCursor":"more"}`, strings.Repeat("x", 1<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "stdio")
			r.add("list", list)
			r.start()
			if _, err := r.Tools(); err == nil || !strings.Contains(err.Error(), "offer fewer tools") {
				t.Errorf("got %v", err)
			}
		})
	}
}
