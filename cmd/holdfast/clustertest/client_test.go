//go:build linux

package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/host/api"
)

type request struct {
	method, path string
	header       http.Header
	body         any
}

func submitRequest(key string, sub api.Submission) request {
	sub.ConfirmWrites = true
	return request{method: http.MethodPost, path: "/v1/runs", header: http.Header{"Idempotency-Key": {key}}, body: sub}
}

// A reply has no status if the connection failed. Its request may have had an effect all the same.
type reply struct {
	status int
	body   []byte
}

var errDown = errors.New("the host is down")

func (h *host) send(ctx context.Context, r request) (*http.Response, error) {
	url := h.url.Load()
	if url == nil {
		return nil, errDown
	}
	// Of a plain reader net/http cannot make a second request, so it never resends a body unseen.
	var body io.Reader
	if r.body != nil {
		text, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = io.NopCloser(bytes.NewReader(text))
	}
	req, err := http.NewRequestWithContext(ctx, r.method, *url+r.path, body)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		req.Header = r.header.Clone()
	}
	req.Header.Set("Authorization", "Bearer "+h.fleet.token)
	req.Header.Set("Content-Type", "application/json")
	res, err := h.fleet.client.Do(req)
	if err == nil && res.StatusCode == http.StatusServiceUnavailable {
		h.unavailable.Add(1)
	}
	return res, err
}

// do returns errDown if it sent nothing.
func (h *host) do(ctx context.Context, r request) (reply, error) {
	res, err := h.send(ctx, r)
	if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return reply{}, err
	}
	return reply{res.StatusCode, body}, nil
}

// definite reports whether the reply is an answer, and no call to try again.
func (r reply) definite() bool {
	return r.status != 0 && r.status != http.StatusServiceUnavailable && r.status != http.StatusTooManyRequests
}

func (r reply) String() string { return fmt.Sprintf("%d %s", r.status, bytes.TrimSpace(r.body)) }

// stream returns the events after an offset, as far as the host sends them.
func (h *host) stream(ctx context.Context, run string, after int) (events []api.Event) {
	header := http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {fmt.Sprint(after)}}
	res, err := h.send(ctx, request{method: http.MethodGet, path: "/v1/runs/" + run + "/events", header: header})
	if err != nil {
		return nil
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil
	}
	for message, err := range sse.Read(res.Body, nil) {
		var e api.Event
		if err != nil || json.Unmarshal([]byte(message.Data), &e) != nil {
			break
		}
		events = append(events, e)
	}
	return events
}
