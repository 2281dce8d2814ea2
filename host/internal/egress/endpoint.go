package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast/holdfast/abi"
)

// The timeouts of an endpoint that was given none.
const (
	defaultSilence  = 5 * time.Minute
	defaultPostTime = time.Minute
)

// An Endpoint is a URL and the credential that goes there and nowhere else.
type Endpoint struct {
	client     *Client
	url        *url.URL
	credential abi.Header // no Value if there is no secret
	bearer     bool
	timeout    time.Duration
}

// Endpoint binds a secret, which may be empty, to a URL. The secret goes bare in
// secretHeader, or as a bearer token if that is empty. The timeout bounds each
// silence for [Request.Send], and the whole call for [Endpoint.Post].
//
// Errors quote neither the URL nor the secret.
func (c *Client) Endpoint(rawURL, secret, secretHeader string, timeout time.Duration) (*Endpoint, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("url must be an http:// or https:// address, such as http://127.0.0.1:8080/v1")
	case u.User != nil:
		return nil, errors.New("url must not hold a user name or password: give the credential as a secret")
	case u.Fragment != "":
		return nil, errors.New("url must not have a #fragment: write # as %23")
	case !fitsRequestLine(u.RawQuery):
		return nil, errors.New("url has a space in its query: write it as %20")
	case secretHeader != "" && (!validHeaderName(secretHeader) || transportHeader(secretHeader)):
		return nil, fmt.Errorf("secret_header %q cannot carry a secret: give a header name such as X-Api-Key", secretHeader)
	}
	e := &Endpoint{client: c, url: u, credential: abi.Header{Name: cmp.Or(secretHeader, "Authorization")}, bearer: secretHeader == "", timeout: timeout}
	if err := CheckSecret(secret); err != nil {
		return nil, err
	}
	return e.With(secret), nil
}

// CheckSecret returns an error unless a header can carry a secret.
func CheckSecret(secret string) error {
	if !validHeaderValue(secret) {
		return errors.New("the secret holds a line break or another control character, which a header cannot carry")
	}
	return nil
}

// With returns the endpoint with another secret, which a header can carry. With
// none, or on a nil endpoint, it changes nothing.
func (e *Endpoint) With(secret string) *Endpoint {
	if e == nil || secret == "" {
		return e
	}
	with := *e
	if with.credential.Value = secret; e.bearer {
		with.credential.Value = "Bearer " + secret
	}
	return &with
}

// Silence is the longest that [Request.Send] and its response wait for a byte.
func (e *Endpoint) Silence() time.Duration { return cmp.Or(e.timeout, defaultSilence) }

// A Post is one call of a tool.
type Post struct {
	Key  string // for Idempotency-Key
	JSON string
	// Fresh asks for a new connection. A server may close an idle one just as the
	// request is written, and then nobody can tell whether it was received.
	Fresh   bool
	MaxBody int64
}

// Post sends JSON to the endpoint's own URL and reads the answer. The status is
// set whenever one arrived, even with an error such as [ErrTooLarge].
func (e *Endpoint) Post(ctx context.Context, p Post) (status int, body []byte, err error) {
	req := &Request{endpoint: e, method: http.MethodPost, url: e.url, header: e.header(), body: []byte(p.JSON)}
	req.header.Set("Content-Type", "application/json")
	req.header.Set("Idempotency-Key", p.Key)
	answer, body, err := req.Do(ctx, p.Fresh, p.MaxBody)
	return answer.Status, body, err
}

// Do sends the request and reads the whole answer, as [Endpoint.Post] does.
func (r *Request) Do(ctx context.Context, fresh bool, maxBody int64) (_ abi.Response, body []byte, err error) {
	timeout := cmp.Or(r.endpoint.timeout, defaultPostTime)
	f := r.endpoint.client.newFlight(ctx)
	defer f.end()
	defer time.AfterFunc(timeout, func() {
		f.abort(fmt.Errorf("no complete answer within the tool's timeout of %v", timeout))
	}).Stop()

	resp, err := r.endpoint.client.send(f, r, fresh)
	if err != nil {
		return abi.Response{}, nil, err
	}
	defer resp.Body.Close()
	if resp.ContentLength > maxBody {
		return head(resp), nil, ErrTooLarge
	}
	body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return head(resp), nil, ErrTooLarge
	}
	if err != nil {
		return head(resp), nil, f.explain(err)
	}
	return head(resp), body, nil
}

// header returns the fields that every request starts with.
func (e *Endpoint) header() http.Header {
	h := http.Header{"User-Agent": {"holdfast"}}
	if e.credential.Value != "" {
		h.Set(e.credential.Name, e.credential.Value)
	}
	return h
}
