package toolserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// A line that is this many times too long is taken to be endless.
const endlessFactor = 16

// A stdioWire carries one message a line to and from a child. The SDK's own
// blocks past its context on a full pipe, and ends the session, with every call
// in flight, at the first line that is too long or is not JSON.
type stdioWire struct {
	link    *link
	child   *child
	lines   *bufio.Reader
	writing chan struct{} // full while a message is being written
	warned  bool          // of output that is not MCP

	mu      sync.Mutex
	pending map[jsonrpc.ID]*exchange
}

func newStdioWire(l *link) (wire, error) {
	c, err := startChild(l.opts, l.fail)
	if err != nil {
		return nil, fmt.Errorf("could not start it: %w", err)
	}
	return &stdioWire{
		link: l, child: c, lines: bufio.NewReaderSize(c.stdout, 64<<10),
		writing: make(chan struct{}, 1), pending: map[jsonrpc.ID]*exchange{},
	}, nil
}

func (w *stdioWire) Connect(context.Context) (mcp.Connection, error) { return w, nil }
func (w *stdioWire) SessionID() string                               { return "" }
func (w *stdioWire) shut(grace context.Context)                      { w.child.stop(grace) }

// Close ends Read. The child is left to shut.
func (w *stdioWire) Close() error { return w.child.stdout.Close() }

func (w *stdioWire) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case w.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	x := w.expect(ctx, message)
	x.note(func(f *facts) { f.sent = true })

	// Half a message would spoil the next, so the write outlives its context.
	written := make(chan error, 1)
	go func() {
		defer func() { <-w.writing }()
		stuck := time.AfterFunc(w.link.opts.Timeout, func() { w.link.fail(errors.New("it stopped reading its input")) })
		n, err := w.child.stdin.Write(append(line, '\n'))
		stuck.Stop()
		if err != nil {
			x.note(func(f *facts) { f.sent = n > 0 })
			err = w.broken("it closed its input")
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// expect returns the exchange that a message opens, and keeps it while ctx lasts.
func (w *stdioWire) expect(ctx context.Context, message jsonrpc.Message) *exchange {
	request, ok := message.(*jsonrpc.Request)
	if !ok || !request.IsCall() {
		return exchangeOf(context.Background())
	}
	x := exchangeOf(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[request.ID] = x
	context.AfterFunc(ctx, func() { w.take(request.ID) })
	return x
}

func (w *stdioWire) take(id jsonrpc.ID) *exchange {
	w.mu.Lock()
	defer w.mu.Unlock()
	x := w.pending[id]
	delete(w.pending, id)
	return x
}

// broken fails the link for a pipe that closed. That is mostly because the child
// has ended, which is the better reason, so it is given a moment to show.
func (w *stdioWire) broken(reason string) error {
	sleep(w.link.usable.Done(), 250*time.Millisecond)
	w.link.fail(errors.New(reason))
	return context.Cause(w.link.usable)
}

func (w *stdioWire) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := w.readLine()
		if err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		message, err := jsonrpc.DecodeMessage(line)
		if err != nil {
			if !w.warned {
				w.link.opts.Logger.Warn("ignoring a tool server's output that is not MCP: it should log to standard error")
			}
			w.warned = true
			continue
		}
		if response, ok := message.(*jsonrpc.Response); ok {
			if x := w.take(response.ID); x != nil {
				x.note(func(f *facts) { f.response = response })
			}
		}
		return message, nil
	}
}

// readLine returns the next line, or nothing in place of one that is too long.
func (w *stdioWire) readLine() (line []byte, _ error) {
	for {
		piece, more, err := w.lines.ReadLine()
		if err != nil {
			return nil, w.broken("it closed its output")
		}
		line = append(line, piece...)
		if int64(len(line)) > w.link.opts.maxMessage() {
			return nil, w.skipLine(line, more)
		}
		if !more {
			return line, nil
		}
	}
}

// Libraries write a response's id either before its result or last of all.
var trailingID = regexp.MustCompile(`[,{]\s*"id"\s*:\s*(\d+)\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// skipLine drops the rest of a line that is too long, and tells the exchange
// that it answers, if that can be made out.
func (w *stdioWire) skipLine(head []byte, more bool) error {
	const tailSize = 128
	isResult := gjson.GetBytes(head, "result").Exists()
	overflow := func(digits string) {
		if n, err := strconv.Atoi(digits); err == nil && isResult {
			id, _ := jsonrpc.MakeID(float64(n)) // an id that cannot be made is not pending
			if x := w.take(id); x != nil {
				x.overflow()
			}
		}
	}
	overflow(gjson.GetBytes(head, "id").Raw)

	tail := bytes.Clone(head[len(head)-tailSize:])
	for size := int64(len(head)); more; {
		var piece []byte
		var err error
		if piece, more, err = w.lines.ReadLine(); err != nil {
			return w.broken("it closed its output")
		}
		if size += int64(len(piece)); size > endlessFactor*w.link.opts.maxMessage() {
			err := errors.New("it sent a message without an end")
			w.link.fail(err)
			return err
		}
		tail = append(tail, piece...)
		tail = append(tail[:0], tail[len(tail)-tailSize:]...)
	}
	if match := trailingID.FindSubmatch(tail); match != nil {
		overflow(string(match[1]))
	}
	return nil
}
