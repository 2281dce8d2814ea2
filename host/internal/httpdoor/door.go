// Package httpdoor serves the adapters that speak an HTTP protocol of their own.
package httpdoor

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/adapt"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/server"
)

// New returns the door.
func New(opts adapt.Options) server.Door {
	return func(w http.ResponseWriter, r *http.Request, v server.Visit) error {
		x := &exchange{Exchange: adapt.Exchange{Options: opts, Visit: v, Ctx: r.Context(), Agent: abi.Agent{Name: v.Adapter.Agent}}, w: w}
		defer x.stopKeepAlive()
		err := x.serve(r)
		if err == nil || !x.streaming {
			return err
		}
		if x.Ctx.Err() == nil {
			x.Logger.Warn("a stream broke off", "adapter", x.Mount, "error", err)
		}
		return nil
	}
}

type exchange struct {
	adapt.Exchange
	w http.ResponseWriter
	stream
	// state is the adapter's. ended: the client has had its whole answer.
	state []byte
	ended bool
}

func (x *exchange) serve(r *http.Request) error {
	decoded, err := x.Decode(&abi.Decode{HTTP: x.request(r)})
	if err != nil {
		return err
	}
	if decoded.Reply != nil {
		return x.respond(decoded.Reply, nil)
	}
	command := decoded.Command
	if x.state = decoded.State; command.Stream {
		command.WaitMillis = 0
	}
	outcome, run, err := x.Execute(command)
	if err == nil && command.Stream && run != nil {
		outcome, err = x.follow(outcome, run)
	}
	switch {
	case x.ended || x.Ctx.Err() != nil:
		return nil
	case api.CodeOf(err) == api.CodePluginFailed:
		return err
	case err != nil:
		outcome = x.Refusal(err)
	}
	return x.answer(outcome)
}

func (x *exchange) answer(outcome *abi.Encode) error {
	outcome.State = x.state
	reply, err := x.Encode(outcome)
	if err != nil {
		return err
	}
	if reply.State != nil {
		x.state = reply.State
	}
	return x.respond(reply, outcome)
}

// request leaves out the headers that could carry a credential, and masks any known one in the rest.
func (x *exchange) request(r *http.Request) *abi.ClientRequest {
	known := x.Secrets.Redactor().WithoutShapes()
	// Windows tools write a byte-order mark.
	req := &abi.ClientRequest{Method: r.Method, Mount: x.MountURL, Path: x.Path, Body: bytes.TrimPrefix(x.Body, []byte("\ufeff"))}
	req.Query, _ = known.Text(r.URL.RawQuery)
	token := r.Header.Get("Authorization")
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		lower := strings.ToLower(name)
		if withheld(lower) || x.Adapter.Signature != nil && strings.EqualFold(name, x.Adapter.Signature.Header) {
			continue
		}
		for _, value := range r.Header[name] {
			// Some clients send their token twice, and an issuer's is no known secret.
			if token == "" || token != value && !strings.HasSuffix(token, " "+value) {
				value, _ = known.Text(value)
				req.Headers = append(req.Headers, abi.Header{Name: lower, Value: value})
			}
		}
	}
	if err := jsonin.Check("the body", req.Body, x.Limits.JSONDepth); err != nil {
		req.NotJSON = x.Service.Public(err).Message
	}
	return req
}

// withheld goes by words, since an embedder's hook may take its credential from any header.
func withheld(header string) bool {
	return slices.ContainsFunc([]string{"auth", "cookie", "token", "secret", "signature", "api-key", "apikey", "password", "jwt"}, func(word string) bool {
		return strings.Contains(header, word)
	})
}
