package upstream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func readMessages(beyondCore bool, messages ...string) (call Received, err error) {
	body := fmt.Sprintf(`{"model": "scripted", "stream": true, "messages": [%s]}`, strings.Join(messages, ","))
	err = readChat(httptest.NewRequest(http.MethodPost, "/v1/chat/completions", nil), []byte(body), &call, beyondCore)
	return call, err
}

func TestHistoriesBeyondTheCore(t *testing.T) {
	exchange := func(id, arguments string) string {
		return fmt.Sprintf(`{"role": "assistant", "tool_calls": [{"id": %q, "function": {"arguments": %q}}]}, {"role": "tool", "tool_call_id": %[1]q}`, id, arguments)
	}
	const (
		first  = `{"role": "user", "content": "#first"}`
		joined = `{"role": "user", "content": "#second and #third"}`
		aside  = `{"role": "user", "content": "no marker"}`
	)
	for _, c := range []struct {
		messages []string
		want     string
	}{
		{[]string{first, exchange("a", "{}"), joined, exchange("b", "{}"), aside}, "#third 2 <nil>"},
		{[]string{first, exchange("a", "{}"), exchange("a", "{}")}, `have the id "a"`},
		{[]string{first, exchange("", "{}")}, "has no id"},
		{[]string{first, exchange("a", `{"note": "ord`)}, "not a JSON object"},
	} {
		call, err := readMessages(true, c.messages...)
		if got := fmt.Sprintln(call.Task, call.Turn, err); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %q; want %q", c.messages, got, c.want)
		}
		if call, err := readMessages(false, c.messages...); call.Task != "#first" || err != nil {
			t.Errorf("in the core, %s gave %q and %v", c.messages, call.Task, err)
		}
	}
}

func TestResultsAreKeptInTheOrderOfTheirCalls(t *testing.T) {
	call, err := readMessages(false, `{"role": "user", "content": "#order"}`, `{"role": "assistant", "tool_calls": [{"id": "a"}, {"id": "b"}]}`,
		`{"role": "tool", "tool_call_id": "b", "content": "2"}`, `{"role": "tool", "tool_call_id": "a", "content": "1"}`)
	if got := fmt.Sprint(call.Messages); got != "[{user #order} {assistant } {tool 1} {tool 2}]" || err != nil {
		t.Errorf("got %s and %v", got, err)
	}
}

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
		call, err := readMessages(false, c.messages...)
		if got := fmt.Sprintln(call.Task, call.Turn, err); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %q; want %q", c.messages, got, c.want)
		}
	}
}
