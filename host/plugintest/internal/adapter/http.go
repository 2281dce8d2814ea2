package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/httpdoor"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

const mountURL = "https://example.com/mount"

func (w *World) httpSteps() []script.Step {
	return []script.Step{
		{Form: `the client's header "NAME" is TEXT`, Do: func(name, value string) error {
			w.headers = append(w.headers, abi.Header{Name: strings.ToLower(name), Value: value})
			return nil
		}},
		{Form: `the client sends METHOD "PATH"`, Do: func(method, path string) error { return w.send(method, path, "") }},
		{Form: `the client sends METHOD "PATH" with TEXT`, Do: w.send},
		{Form: "the status is STATUS", Do: func(want int) error {
			return w.ofResponse(func(r *abi.ClientResponse) error {
				return script.Same(fmt.Sprintf("the status differs, with the body %.500q", r.Body), want, r.Status)
			})
		}},
		{Form: `the reply's header "NAME" is TEXT`, Do: func(name, want string) error {
			return w.ofResponse(func(r *abi.ClientResponse) error { return subject.WantHeader("the reply", r.Headers, name, want) })
		}},
	}
}

func (w *World) send(method, target, body string) error {
	if err := w.Need(abi.FeatureHTTP); err != nil {
		return err
	}
	r := &abi.ClientRequest{Method: method, Mount: mountURL, Headers: w.headers, Body: []byte(body)}
	r.Path, r.Query, _ = strings.Cut(target, "?")
	if err := jsonin.Check("the body", r.Body, w.Limits.JSONDepth); err != nil {
		r.NotJSON = err.Error()
	}
	w.exchanges = nil
	_, err := w.decode(fmt.Sprintf("the request %s %q", method, target), abi.Decode{HTTP: r})
	return err
}

func (w *World) ofResponse(check func(*abi.ClientResponse) error) error {
	return w.ofReply(func(r *abi.ClientReply) error {
		if r.HTTP == nil {
			return errors.New("only the reply to an HTTP request has a status and headers")
		}
		return check(r.HTTP)
	})
}

// respond keeps what an HTTP client has received so far, in the form that the steps
// about a reply read. More says that the reply is not to a stream's last outcome.
func (w *World) respond(x *exchange, reply *abi.ClientReply, more bool) error {
	r := reply.HTTP
	if x.streaming && r != nil {
		if r.Body != "" {
			return errors.New("it gave a body in a stream of events")
		}
		reply = &abi.ClientReply{HTTP: &abi.ClientResponse{Events: r.Events}}
	}
	got, err := w.serve(reply)
	if err != nil {
		return err
	}
	if x.streaming {
		x.reply.HTTP.Body += got.Body
		got = x.reply.HTTP
	} else if err := checkBody(got.Headers, r.Body); err != nil {
		return err
	}
	x.streaming = more && !r.Close && r.Body == ""
	x.reply = &abi.ClientReply{HTTP: got, Text: got.Body, Structured: got.Body, IsError: got.Status >= 400}
	return nil
}

// serve sends a reply through the host's own door, which refuses what it cannot send.
func (w *World) serve(reply *abi.ClientReply) (*abi.ClientResponse, error) {
	door := httpdoor.New(adapt.Options{Limits: w.Limits, Secrets: redact.NewSource()})
	visit := server.Visit{Adapter: catalog.Adapter{Plugin: replier{name: w.Info.Name, reply: reply}}, Body: []byte("{}")}
	sent := httptest.NewRecorder()
	if err := door(sent, httptest.NewRequestWithContext(w.Ctx, http.MethodPost, mountURL, nil), visit); err != nil {
		return nil, err
	}
	got := &abi.ClientResponse{Status: sent.Code, Body: sent.Body.String()}
	for _, name := range slices.Sorted(maps.Keys(sent.Header())) {
		got.Headers = append(got.Headers, abi.Header{Name: name, Value: strings.Join(sent.Header()[name], ", ")})
	}
	return got, nil
}

// A replier is an adapter that has one reply for any request.
type replier struct {
	catalog.Plugin
	name  string
	reply *abi.ClientReply
}

func (r replier) Name() string { return r.name }

func (r replier) Call(context.Context, string, *abi.Request) (*abi.Reply, error) {
	return &abi.Reply{Decode: &abi.Decoded{Reply: r.reply}}, nil
}
