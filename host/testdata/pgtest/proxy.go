package pgtest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// listen takes a port below those that systems give to outgoing connections,
// so that none of them gets it while a server is stopped.
func listen() (listener net.Listener, err error) {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000)) //nolint:gosec // No secret.
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address); err == nil {
			break
		}
	}
	return listener, err
}

// Proxy stands between clients and a database, and fails on demand.
type Proxy struct {
	// URL reaches the database through the proxy.
	URL string

	target string
	done   <-chan struct{}

	mu       sync.Mutex
	links    map[*link]bool
	refusing bool
	flowing  chan struct{} // open while the proxy is a black hole
	trap     *Trap
}

type link struct {
	client, server net.Conn
	mute           atomic.Bool // the server's next bytes close the client's side
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// NewProxy starts a proxy to the database at databaseURL, until the test ends.
func NewProxy(t testing.TB, databaseURL string) *Proxy {
	t.Helper()
	u, err := url.Parse(databaseURL)
	require(t, err)
	listener, err := listen()
	require(t, err)
	done := make(chan struct{})
	p := &Proxy{target: u.Host, done: done, links: map[*link]bool{}, flowing: make(chan struct{})}
	close(p.flowing)
	u.Host = listener.Addr().String()
	p.URL = u.String()

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Refuse()
		close(done)
		running.Wait()
	})
	return p
}

// Refuse closes every connection, and each new one at once, until Pass.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = true
	for l := range p.links {
		l.close()
	}
}

// BlackHole lets nothing through, not even the end of a connection, until
// Pass. What was sent meanwhile arrives then, as after a healed partition.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if closed(p.flowing) {
		p.flowing = make(chan struct{})
	}
}

// Pass ends Refuse and BlackHole.
func (p *Proxy) Pass() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
	if !closed(p.flowing) {
		close(p.flowing)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Trap is a fault that waits for one request. A proxy has one at a time.
type Trap struct {
	// Sprung is closed when the request has come.
	Sprung chan struct{}

	marker   []byte
	spring   func(l *link, request []byte)
	release  chan struct{}
	finished chan struct{}
}

// Release sends on what the trap holds back, and waits until the server has
// dealt with it and closed the connection.
func (t *Trap) Release() {
	close(t.release)
	<-t.finished
}

func (p *Proxy) set(marker string, spring func(*Trap, *link, []byte)) *Trap {
	t := &Trap{Sprung: make(chan struct{}), marker: []byte(marker), release: make(chan struct{}), finished: make(chan struct{})}
	t.spring = func(l *link, request []byte) { spring(t, l, request) }
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = t
	return t
}

// DropReply passes on the next request that contains marker, and closes the
// connection in place of the reply. An empty marker matches any request.
func (p *Proxy) DropReply(marker string) *Trap {
	return p.set(marker, func(t *Trap, l *link, request []byte) {
		l.mute.Store(true)
		_, _ = l.server.Write(request)
		close(t.Sprung)
		_, _ = io.Copy(l.server, l.client)
	})
}

// Swallow drops the next request that contains marker, and all that follows it on its connection, which stays open.
func (p *Proxy) Swallow(marker string) *Trap {
	return p.set(marker, func(t *Trap, l *link, _ []byte) {
		close(t.Sprung)
		_, _ = io.Copy(io.Discard, l.client)
	})
}

// Delay holds back the next request that contains marker until Release, and
// closes the client's side of its connection.
func (p *Proxy) Delay(marker string) *Trap { return p.Stall(marker, func([]byte) int { return 0 }) }

// Stall is Delay, except that the first cut(request) bytes get through.
func (p *Proxy) Stall(marker string, cut func(request []byte) int) *Trap {
	return p.set(marker, func(t *Trap, l *link, request []byte) {
		n := cut(request)
		_ = l.client.Close()
		_, _ = l.server.Write(request[:n])
		close(t.Sprung)
		select {
		case <-t.release:
			_, _ = l.server.Write(request[n:])
		case <-p.done:
		}
	})
}

// caught returns the trap that a request springs, or nil.
func (p *Proxy) caught(request []byte) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trap
	if t == nil || !bytes.Contains(request, t.marker) {
		return nil
	}
	p.trap = nil
	return t
}

// read returns a connection's next bytes, or none at its end, once the proxy is no black hole.
func (p *Proxy) read(from net.Conn, buffer []byte) []byte {
	n, _ := from.Read(buffer)
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
		return buffer[:n]
	case <-p.done:
		return nil
	}
}

// track adds or removes a link, and reports whether the proxy takes connections.
func (p *Proxy) track(l *link, open bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if open {
		p.links[l] = true
	} else {
		delete(p.links, l)
	}
	return !p.refusing
}

func (p *Proxy) serve(client net.Conn) {
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	defer l.close()
	defer p.track(l, false)
	if !p.track(l, true) {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() { p.replies(l) })
	trap := p.requests(l)
	if tcp, ok := server.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	replies.Wait()
	if trap != nil {
		close(trap.finished)
	}
}

// requests copies to the server until the client ends or a trap is done.
func (p *Proxy) requests(l *link) *Trap {
	buffer := make([]byte, 256<<10)
	for {
		request := p.read(l.client, buffer)
		if len(request) == 0 {
			return nil
		}
		if t := p.caught(request); t != nil {
			t.spring(l, request)
			return t
		}
		if _, err := l.server.Write(request); err != nil {
			return nil
		}
	}
}

// replies copies to the client until the server ends.
func (p *Proxy) replies(l *link) {
	defer func() { _ = l.client.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		reply := p.read(l.server, buffer)
		if len(reply) == 0 {
			return
		}
		if l.mute.Load() {
			_ = l.client.Close()
		}
		_, _ = l.client.Write(reply) // A server whose client is gone is still heard out.
	}
}
