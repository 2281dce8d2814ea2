package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/holdfast/holdfast/host/api"
)

// A request is one call of the HTTP API.
type request struct {
	method, path string
	header       http.Header
	body         any
}

// A wasmBody is sent as it is. Any other body goes as JSON.
type wasmBody []byte

func get(path string) request { return request{method: http.MethodGet, path: path} }

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func runPath(id string) string { return "/v1/runs/" + segment(id) }

func threadPath(idOrName string) string { return "/v1/threads/" + segment(idOrName) }

func agentPath(name string) string { return "/v1/agents/" + segment(name) }

// segment escapes text for a path, in which "." and ".." would otherwise name another route.
func segment(text string) string {
	if text == "." || text == ".." {
		return strings.Repeat("%2E", len(text))
	}
	return url.PathEscape(text)
}

// call sends a request that is safe to repeat, and reads its reply into out.
func (l *link) call(ctx context.Context, r request, out any) error {
	return persist(ctx, func() error {
		_, err := l.callOnce(ctx, r, out)
		return err
	})
}

func (l *link) callOnce(ctx context.Context, r request, out any) (http.Header, error) {
	resp, err := l.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, lostError{err}
	}
	if err := json.Unmarshal(body, out); err != nil {
		return nil, fmt.Errorf("the reply is not from a Holdfast server; check --url: %w", err)
	}
	return resp.Header, nil
}

// send returns a response only if its status is 2xx.
func (l *link) send(ctx context.Context, r request) (*http.Response, error) {
	var body bytes.Buffer
	contentType := "application/json"
	if wasm, ok := r.body.(wasmBody); ok {
		body, contentType = *bytes.NewBuffer(wasm), "application/wasm"
	} else if r.body != nil {
		enc := json.NewEncoder(&body)
		enc.SetEscapeHTML(false) // escapes would count against the limits
		if err := enc.Encode(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, r.path, &body)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		req.Header = r.header.Clone()
	}
	req.Header.Set("Content-Type", contentType)
	resp, err := l.RoundTrip(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	return nil, refusal(resp)
}

// refusal turns a problem into an error with the right exit status.
func refusal(resp *http.Response) error {
	var problem struct {
		Code   api.Code `json:"code"`
		Detail string   `json:"detail"`
		RunID  string   `json:"run_id"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&problem) != nil || problem.Code == "" {
		return exitError{exitFailed, fmt.Errorf("the server answered %s, and not as Holdfast does; check --url", resp.Status)}
	}
	var err error = &api.Error{Code: problem.Code, Message: problem.Detail, RunID: problem.RunID}
	switch code, status := problem.Code, resp.StatusCode; {
	case code == api.CodeShuttingDown:
		return lostError{err}
	case code == api.CodeNotFound && strings.Contains(resp.Request.URL.Path, "/v1/v1/"):
		return errors.New("--url must be the server's address alone: leave out the /v1")
	case code == api.CodeConfirmationRequired:
		return fmt.Errorf("%w; here that is --confirm-writes", err)
	case code == api.CodeKeyConflict && problem.RunID != "":
		return fmt.Errorf("%w; the first run is %s", err, problem.RunID)
	case status >= 500, status == http.StatusGone, status == http.StatusTooManyRequests, status == http.StatusConflict:
		return exitError{exitFailed, err}
	}
	return err
}

// stream sends a request, and yields the data of each server-sent event of the reply.
func (l *link) stream(ctx context.Context, r request) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		resp, err := l.send(ctx, r)
		if err != nil {
			yield(nil, err)
			return
		}
		defer resp.Body.Close()
		// An event is as large as the host's limits let it be.
		for event, err := range sse.Read(resp.Body, &sse.ReadConfig{MaxEventSize: 1 << 30}) {
			if err != nil {
				yield(nil, lostError{err})
				return
			}
			if event.Data != "" && !yield([]byte(event.Data), nil) {
				return
			}
		}
	}
}

// rootOf returns the submitted run that a run works for, which may be itself.
func (l *link) rootOf(ctx context.Context, run api.Run) (_ api.Run, err error) {
	for run.Parent != "" && err == nil {
		var parent api.Run
		err = l.call(ctx, get(runPath(run.Parent)), &parent)
		run = parent
	}
	return run, err
}

// events reads all the events that a run has so far.
func (l *link) events(ctx context.Context, id string) ([]api.Event, error) {
	var all []api.Event
	for {
		var page api.EventPage
		err := l.call(ctx, get(runPath(id)+"/events?after="+strconv.Itoa(len(all))), &page)
		if all = append(all, page.Events...); err != nil || !page.More {
			return all, err
		}
	}
}

// follow shows each of a run's events after an offset, once, until the run
// stops, through any change of host. It returns the run as it then is.
func (l *link) follow(ctx context.Context, id string, after int64, show func(api.Event)) (run api.Run, err error) {
	err = persist(ctx, func() error {
		r := get(runPath(id) + "/events?after=" + strconv.FormatInt(after, 10))
		r.header = http.Header{"Accept": {"text/event-stream"}}
		for data, err := range l.stream(ctx, r) {
			var e api.Event
			if err == nil {
				err = json.Unmarshal(data, &e)
			}
			if err != nil {
				return err
			}
			if e.Offset > after {
				show(e)
				after = e.Offset
			}
		}
		run = api.Run{}
		if _, err := l.callOnce(ctx, get(runPath(id)), &run); err != nil {
			return err
		}
		if run.State.Active() || run.Events > after {
			return lostError{errors.New("the run's event stream ended early")}
		}
		return nil
	})
	return run, err
}
