package target

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"
)

// Ports come from below every system's ephemeral range. One inside it could be
// handed to some other socket while the target is down.
const (
	firstPort = 20000
	portCount = 12000
)

// reservePort returns a free loopback address, which is the caller's until it
// closes the reservation. The reservation is the UDP port of the same number:
// that keeps other kits off it, even in other processes, and leaves the TCP
// port to the target.
func reservePort() (address string, reservation io.Closer, err error) {
	for range 200 {
		address = fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		if reservation, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		var l net.Listener
		if l, err = net.Listen("tcp", address); err == nil {
			return address, reservation, l.Close()
		}
		reservation.Close()
	}
	return "", nil, fmt.Errorf("find a free loopback port from %d up: %w", firstPort, err)
}

// awaitClosed returns once nothing accepts connections at the address.
func awaitClosed(ctx context.Context, address string) error {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			// A dial that ran out of time proves nothing.
			if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
				return context.DeadlineExceeded
			}
			return ctx.Err()
		}
		conn.Close()
		time.Sleep(pollInterval)
	}
}
