package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

// request returns a request from the caller. The anonymous caller has no
// token, and the stranger has one that the target was never given.
func (w *World) request(caller, method, path, body string) client.Request {
	token := w.values[fixture.TokenName(caller)]
	if caller == "stranger" {
		token = "not-a-token-of-this-server"
	}
	return client.Request{Caller: caller, Token: token, Method: method, Path: path, Header: http.Header{}, Body: body}
}

// send makes the request's reply the one that later steps speak of.
func (w *World) send(ctx context.Context, r client.Request) error {
	w.replies = nil
	reply, err := w.do(ctx, r)
	if err != nil {
		return err
	}
	w.replies, w.cursor = []*client.Reply{reply}, cmp.Or(field(reply, "next_cursor"), w.cursor)
	return nil
}

// get reads a JSON object that must be there, and leaves the last reply as it is.
func (w *World) get(ctx context.Context, caller, path string) (*client.Reply, error) {
	reply, err := w.do(ctx, w.request(caller, http.MethodGet, path, ""))
	if err != nil {
		return nil, err
	}
	return reply, checkReply(reply, "200", "")
}

// act posts a command. Under a verb in the past tense, it must also succeed.
func (w *World) act(ctx context.Context, caller, verb, path, body, success string) error {
	return w.perform(ctx, verb, w.request(caller, http.MethodPost, path, body), success)
}

// perform is [World.act] for any request.
func (w *World) perform(ctx context.Context, verb string, r client.Request, success string) error {
	if err := w.send(ctx, r); err != nil || !strings.HasPrefix(verb, "has ") {
		return err
	}
	return w.replyIs(success, "")
}

// commands cancels, pauses or resumes a run, as the verb says.
func (w *World) commands(ctx context.Context, caller, verb, name string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	command := strings.TrimPrefix(verb, "has ")
	command = map[string]string{
		"cancels": "cancel", "cancelled": "cancel", "pauses": "pause", "paused": "pause", "resumes": "resume", "resumed": "resume",
	}[command]
	return w.act(ctx, caller, verb, r.path()+"/"+command, "", "200")
}

func (w *World) seals(ctx context.Context, caller, verb, agent, reason string) error {
	if err := w.expand(&reason); err != nil {
		return err
	}
	body := "{}"
	if reason != "" {
		body = fmt.Sprintf(`{"reason":%s}`, jsonString(reason))
	}
	return w.act(ctx, caller, verb, "/v1/agents/"+agent+"/seal", body, "200")
}

func (w *World) forks(ctx context.Context, caller, verb, agent, name, thread string) error {
	member, err := w.threadMember(thread)
	if err != nil {
		return err
	}
	err = w.act(ctx, caller, verb, "/v1/agents/"+agent+"/forks", fmt.Sprintf(`{"name":%s%s}`, jsonString(name), member), "201")
	if err == nil && w.replies[0].Status == http.StatusCreated {
		w.origins[name] = cmp.Or(w.origins[agent], agent)
	}
	return err
}

func (w *World) sendsLine(ctx context.Context, caller, method, path string) error {
	if err := w.expand(&path); err != nil {
		return err
	}
	return w.send(ctx, w.request(caller, method, path, ""))
}

// sendsText sends a method and path, any headers, an empty line and a body.
func (w *World) sendsText(ctx context.Context, caller string, doc *godog.DocString) error {
	text := doc.Content
	if err := w.expand(&text); err != nil {
		return err
	}
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, path, _ := strings.Cut(lines[0], " ")
	r := w.request(caller, method, path, body)
	for _, line := range lines[1:] {
		name, value, ok := strings.Cut(line, ": ")
		if !ok {
			return kitErrorf("%q is not a header; put an empty line before the body", line)
		}
		r.Header.Add(name, value)
	}
	return w.send(ctx, r)
}

func jsonString(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return quoted
}
