package host_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestThinkingGoesBackAsItCameAndOnlyToItsModel(t *testing.T) {
	f := newFixture(t)
	const thinking, signature = `caf\u00e9 \"x\"\n`, `EqQB+/9z==`
	start := `{"type":"message_start","message":{"usage":{"input_tokens":5}}}`
	text := []string{
		start, `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"done"}}`,
	}
	finished := slices.Concat(text, []string{`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`})
	streams := [][]string{{
		start, `{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"` + thinking + `"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"` + signature + `"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"toolu_1","name":"ask_user","input":{}}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"question\":\"Sure?\"}"}}`,
		`{"type":"content_block_stop","index":1}`, `{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`,
	}, append(text, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), finished, finished, finished}
	bodies := make(chan string, len(streams))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/messages" || r.Header.Get("Authorization") != "Bearer "+secret || len(bodies) == len(streams) {
			http.NotFound(w, r)
			return
		}
		stream := streams[len(bodies)]
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		w.Header().Set("Content-Type", "text/event-stream")
		for _, data := range stream {
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", gjson.Get(data, "type"), data)
		}
	}))
	t.Cleanup(server.Close)
	use := func(model string) {
		f.cfg.Providers["model"] = config.Provider{
			Plugin: config.Plugin{Source: "anthropic", Config: map[string]any{"model": model}}, Endpoint: config.Endpoint{URL: server.URL, Secret: "key"},
		}
	}
	f.agent("helper", func(a *config.Agent) { a.Tools = []string{"ask_user"} })

	use("first")
	c := f.open()
	first := inThread("helper", "t", "one")
	first.Context = []byte(`{"order":17}`)
	run := f.wait(c, ok(c.Submit(t.Context(), first))(t).ID, api.Waiting)
	c = f.open()
	ok(c.Answer(t.Context(), run.ID, api.Answer{Text: "yes"}))(t)
	same(t, "the output, after an error in the stream", f.wait(c, run.ID, api.Succeeded).Output, "done")
	f.wait(c, f.follow(c, "t", "two")[0], api.Succeeded)
	use("second")
	c = f.open()
	f.wait(c, f.follow(c, "t", "three")[0], api.Succeeded)

	var replayed []bool
	for range streams {
		replayed = append(replayed, strings.Contains(<-bodies, `{"type":"thinking","thinking":"`+thinking+`","signature":"`+signature+`"}`))
	}
	same(t, "the requests that have the block", replayed, []bool{false, true, true, true, false})
}
