package upstream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestHistoriesAreChecked(t *testing.T) {
	const (
		task   = `{"role": "user", "content": "do #order now"}`
		calls  = `{"role": "assistant", "content": null, "tool_calls": [{"id": "a"}, {"id": "b"}]}`
		first  = `{"role": "tool", "tool_call_id": "a", "content": "1"}`
		second = `{"role": "tool", "tool_call_id": "b", "content": "2"}`
	)
	for _, c := range []struct {
		messages []string
		want     string
	}{
		{[]string{task}, "#order 1 <nil>"},
		{[]string{`{"role": "system", "content": "#not"}`, `{"role": "user", "content": [{"type": "text", "text": "#order"}]}`}, "#order 1 <nil>"},
		{[]string{task, calls, second, first, calls, first, second}, "#order 3 <nil>"},
		{[]string{task, calls, first}, `["b"] have no result`},
		{[]string{task, calls, first, task, second}, `["b"] have no result`},
		{[]string{task, calls, first, first}, `"a" answers no open call`},
		{nil, "no user message"},
	} {
		body := fmt.Sprintf(`{"model": "scripted", "stream": true, "messages": [%s]}`, strings.Join(c.messages, ","))
		var call Received
		err := readChat(httptest.NewRequest(http.MethodPost, "/v1/chat/completions", nil), []byte(body), &call)
		if got := fmt.Sprintln(call.Task, call.Turn, err); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %q; want %q", body, got, c.want)
		}
	}
}
