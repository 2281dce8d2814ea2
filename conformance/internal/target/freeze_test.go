//go:build unix

package target

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestFreezeReachesTheServerBehindAWrapper(t *testing.T) {
	target := open(t, Options{})
	must(t, target.Start(t.Context(), []string{"sh", "-c", `"$@"; exit`, "sh", os.Args[0], serverArgument}, nil))
	must(t, target.Freeze(t.Context()))
	must(t, target.Thaw(t.Context()))
	must(t, target.awaitReady(t.Context()))
	must(t, target.Freeze(t.Context())) // and is closed like that
}

func TestAFreezeThatDoesNothingIsNoticed(t *testing.T) {
	target := open(t, Options{Kill: "true"})
	must(t, target.Start(t.Context(), []string{os.Args[0], serverArgument}, nil))
	patience := target.patience
	target.patience = 500 * time.Millisecond
	err := target.Freeze(t.Context())
	target.patience = patience
	if !errors.Is(err, ErrNotFrozen) {
		t.Errorf("got the error %v", err)
	}
}
