package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
)

// An endpoint takes jobs over HTTP, as JSON with an Idempotency-Key.
type endpoint struct {
	address, path string
	headers       string // further lines, each with its CRLF
	before, after string // the body, around the job's text
	accepts       func(j *job, reply *http.Response, body []byte) bool
}

// connect opens one keep-alive connection. The callers share the cores with the
// server, so they do without http.Client and its two goroutines for each connection.
func (e endpoint) connect(ctx context.Context, _ int) (caller, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%sIdempotency-Key: ",
		e.path, e.address, len(e.before)+textSize+len(e.after), e.headers)
	replies := bufio.NewReader(conn)
	var request, body bytes.Buffer
	return func(j *job) error {
		request.Reset()
		fmt.Fprintf(&request, "%s%s\r\n\r\n%s%s%s", head, j.key[:], e.before, j.text[:], e.after)
		if _, err := conn.Write(request.Bytes()); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body.Reset()
		if _, err := body.ReadFrom(reply.Body); err != nil {
			return err
		}
		if !e.accepts(j, reply, body.Bytes()) {
			return fmt.Errorf("a wrong reply: %s: %.400q", reply.Status, body.Bytes())
		}
		return nil
	}, nil
}

// echoEndpoint takes the text as a JSON string, and replies with the same.
func echoEndpoint(address, path string) endpoint {
	return endpoint{address: address, path: path, before: `"`, after: `"`,
		accepts: func(j *job, reply *http.Response, body []byte) bool {
			return reply.StatusCode == http.StatusOK && bytes.Equal(bytes.Trim(body, "\"\n"), j.text[:])
		}}
}

// tryJob does one job, on a connection of its own.
func (e endpoint) tryJob(ctx context.Context) error {
	_, err := newDriver(engine{connect: e.connect}).drive(ctx, load{callers: 1, jobs: 1})
	return err
}

// open sends a request that is not timed, and returns the body of a successful reply.
func open(ctx context.Context, method, url string, header http.Header, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		defer reply.Body.Close()
		detail, _ := io.ReadAll(reply.Body)
		return nil, fmt.Errorf("%s %s: %s: %.400q", method, url, reply.Status, detail)
	}
	return reply.Body, nil
}

// fetch is open for a reply that is wanted whole.
func fetch(ctx context.Context, method, url string, header http.Header, body string) ([]byte, error) {
	reply, err := open(ctx, method, url, header, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}
