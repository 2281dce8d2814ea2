package target

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"
)

func TestAnOpenPortIsNotTakenForClosed(t *testing.T) {
	address, reservation, err := reservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer reservation.Close()
	if second, err := net.ListenPacket("udp", address); err == nil {
		second.Close()
		t.Error("the address could be reserved twice")
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := awaitClosed(ctx, address); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an open port gave %v", err)
	}
	l.Close()
	if err := awaitClosed(t.Context(), address); err != nil {
		t.Errorf("a closed port gave %v", err)
	}
}
