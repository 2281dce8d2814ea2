package host_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
)

// A chat is a request that the upstream's model got.
type chat struct {
	Messages []struct {
		Role, Content string
		CallID        string                `json:"tool_call_id"`
		Calls         []struct{ ID string } `json:"tool_calls"`
	}
	Tools []struct {
		Function struct {
			Name       string
			Parameters json.RawMessage
		}
	}
}

// A call is a tool's name, and its arguments after a space if it has any.
type call string

func delegate(agent, task string) call {
	return call(fmt.Sprintf(`delegate {"agent":%q,"task":%q}`, agent, task))
}

// script has the model make each round of calls in turn, for any task with the word in it.
func (u *upstream) script(word string, rounds ...[]call) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.scripts[word] = rounds
}

// scriptedReply gives every call the same id, as some models do.
func (u *upstream) scriptedReply(c chat) (delta string, scripted bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	task, round := c.task()
	for word, rounds := range u.scripts {
		if !strings.Contains(task, word) {
			continue
		}
		if round >= len(rounds) {
			return "", true
		}
		var calls []string
		for i, call := range rounds[round] {
			name, arguments, _ := strings.Cut(string(call), " ")
			calls = append(calls, fmt.Sprintf(`{"index":%d,"id":"c","function":{"name":%q,"arguments":%q}}`, i, name, cmp.Or(arguments, "{}")))
		}
		return `{"tool_calls":[` + strings.Join(calls, ",") + `]}`, true
	}
	return "", false
}

// task returns the run's own task, and how many replies have followed it.
func (c chat) task() (task string, replies int) {
	for _, m := range c.Messages {
		switch m.Role {
		case "user":
			task, replies = m.Content, 0
		case "assistant":
			replies++
		}
	}
	return task, replies
}

func (c chat) toolNames() (names []string) {
	for _, t := range c.Tools {
		names = append(names, t.Function.Name)
	}
	return names
}

func (c chat) texts(role string) (texts []string) {
	for _, m := range c.Messages {
		if m.Role == role {
			texts = append(texts, m.Content)
		}
	}
	return texts
}

// chats returns the requests for tasks with the word in them. It holds each to
// what model services demand: every call has an id of its own, and one result, at once.
func (f *fixture) chats(word string) (chats []chat) {
	f.t.Helper()
	for _, body := range f.got(modelPath) {
		var c chat
		if err := json.Unmarshal([]byte(body), &c); err != nil {
			f.t.Fatal(err)
		}
		var used, open []string
		for _, m := range c.Messages {
			if m.Role == "tool" && len(open) > 0 && open[0] == m.CallID {
				open = open[1:]
			} else if m.Role == "tool" || len(open) > 0 {
				f.t.Fatalf("calls and results do not pair up in %s", body)
			}
			for _, call := range m.Calls {
				if slices.Contains(used, call.ID) {
					f.t.Fatalf("the id %s comes twice in %s", call.ID, body)
				}
				used, open = append(used, call.ID), append(open, call.ID)
			}
		}
		if len(open) > 0 {
			f.t.Fatalf("a call has no result in %s", body)
		}
		if task, _ := c.task(); strings.Contains(task, word) {
			chats = append(chats, c)
		}
	}
	return chats
}

func (f *fixture) lastChat(word string) chat {
	f.t.Helper()
	chats := f.chats(word)
	if len(chats) == 0 {
		f.t.Fatalf("the model was never asked about %q", word)
	}
	return chats[len(chats)-1]
}

// finish submits a task, and waits for it to stop in the given state.
func (f *fixture) finish(c *host.Client, agent, task string, want api.State) api.Run {
	f.t.Helper()
	return f.wait(c, f.submit(c, agent, task).ID, want)
}

// ok is for a call that must work: ok(c.Get(ctx, id))(t).
func ok[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}
