package toolserver

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/host/internal/effect"
)

func TestArgumentsAndKeyReachTheServer(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start()
		const args = `{"n":12345678901234567890123,"x":0.10000000000000000001}`
		r.expect(r.call("echo", args), result, args)
		r.expect(r.call("echo", "{\n\"a\": 1\n}"), result, `{"a":1}`)
		r.expect(r.call("key", ""), result, "key-1")
		r.expect(r.call("echo", "{"), notSent, "")
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		r.expect(r.Call(ended, "echo", toolCall("{}")), notSent, "")
		if n := r.count("echo"); n != 2 {
			t.Errorf("the server saw %d calls, want 2", n)
		}
	})
}

func TestParallelCallsGetTheirOwnResultsDuringListings(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		r.start()
		var calls sync.WaitGroup
		for i := range 4 {
			calls.Go(func() {
				for j := range 15 {
					r.call("grow", `{"text":"extra"}`)
					args := fmt.Sprintf(`{"region":"r%d-%d"}`, i, j)
					r.expect(r.call("routed", args), result, args)
				}
			})
		}
		calls.Wait()
	})
}

func TestResults(t *testing.T) {
	const image = `{"type":"image","data":"AAAA","mimeType":"image/png"}`
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start()
		for raw, want := range map[string]effect.ToolOutcome{
			`{"content":[]}`: {},
			`{"content":[{"type":"text","text":"a"},` + image + `,{"type":"text","text":"b"}],"structuredContent":{}}`: {
				Text: "a\n[image left out]\nb"},
			`{"content":[{"type":"hologram"}]}`:                              {Text: "[content of an unknown kind left out]"},
			`{"content":[],"structuredContent":{"n":123456789012345678901}}`: {Text: `{"n":123456789012345678901}`},
			`{"content":[` + image + `],"structuredContent":{"k":"` + secret + `"}}`: {
				Text: `{"k":"[REDACTED]"}` + "\n[image left out]", Masked: 1},
			`{"content":[{"type":"text","text":"bad ` + secret + `"}],"isError":true}`: {Text: "bad [REDACTED]", IsError: true, Masked: 1},
			`{"content":7}`:         {Fate: effect.Lost, Text: "the server's answer is not a tool's result"},
			`{"resultType":"task"}`: {Fate: effect.Lost, Text: "the server's answer is not a tool's result"},
		} {
			if got := r.call("echo", `{"result":`+raw+`}`); got != want {
				t.Errorf("%s gave %+v, want %+v", raw, got, want)
			}
		}
	})
}

func TestErrorsAreJudgedAndNeverResent(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start()
		r.expect(r.call("absent", "{}"), refused, "unknown tool")
		r.expect(r.call("echo", `{"code":-32602}`), refused, "no, [REDACTED]")
		r.expect(r.call("echo", `{"code":-32603}`), lost, "no, [REDACTED]")
		r.expect(r.call("echo", `{"code":1}`), lost, "MCP error 1")
		r.expect(r.call("echo", `{"result":{"resultType":"input_required","requestState":"again","inputRequests":{}}}`), refused, "more input")
		if n := r.count("echo"); n != 4 {
			t.Errorf("the server saw %d calls, want 4", n)
		}
	})
}

func TestAHeaderMismatchIsNotResent(t *testing.T) {
	each(t, []string{"stdio", "http"}, func(t *testing.T, r *rig) {
		// The SDK resends if a new listing shows other headers for the tool.
		r.add("silent", "")
		r.start()
		r.add("list after a call", `{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"A"}}}}]}`)
		r.expect(r.call("echo", `{"code":-32020}`), refused, "-32020")
		if n := r.count("echo"); n != 1 {
			t.Errorf("the server saw %d calls, want 1", n)
		}
	})
}

func TestALargeResultIsDroppedAndHarmsNoOtherCall(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		r.start()
		other := r.waiting()
		r.expect(r.call("big", `{"size":1000}`), result, strings.Repeat("x", 1000))
		r.expect(r.call("big", `{"size":1001}`), refused, "limits.tool_result (1000 bytes)")
		r.expect(r.call("big", `{"size":8500000}`), refused, "limits.tool_result")
		r.add("go", "")
		r.expect(<-other, result, "waited")
	})
}

func TestATimeOutIsLost(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.startQuick()
		r.expect(<-r.waiting(), lost, "timeout of 1s")
		if n := r.count("wait"); n != 1 {
			t.Errorf("the server saw %d calls, want 1", n)
		}
	})
}

func TestRetireLetsCallsEnd(t *testing.T) {
	each(t, allKinds, func(_ *testing.T, r *rig) {
		r.start()
		outcome := r.waiting()
		r.Retire()
		r.expect(r.call("echo", "{}"), notSent, "no longer in the config")
		r.add("go", "")
		r.expect(<-outcome, result, "waited")
		<-r.done
	})
}

func TestCloseBreaksOffCalls(t *testing.T) {
	each(t, allKinds, func(t *testing.T, r *rig) {
		r.start()
		outcome := r.waiting()
		r.Close(t.Context())
		r.expect(<-outcome, lost, "stopped")
		r.expect(r.call("echo", "{}"), notSent, "stopped")
	})
}
