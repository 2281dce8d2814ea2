// Command bench measures Holdfast as shipped, beside other durable engines, and
// says which of its targets it reaches. It runs on Linux. In a checkout:
//
//	go run -C cmd/bench . -help
//
// It is a module of its own, so that Holdfast does not depend on those engines.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

// roleVariable tells a copy of this program what it was started for.
const roleVariable = "HOLDFAST_BENCH_ROLE"

func main() {
	log.SetFlags(log.Ltime)
	if os.Getenv(roleVariable) == roleFloor {
		log.Fatal(serveFloor(os.Args[1]))
	}
	opts, err := parseOptions(os.Args[1:])
	if err == nil {
		err = run(opts)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := os.MkdirAll(opts.out, 0o777); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "holdfast-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// PostgreSQL may run as another user.
	if err := os.Chmod(scratch, 0o711); err != nil {
		return err
	}
	b := &bench{options: opts, scratch: scratch}
	if os.Getenv(roleVariable) == roleIsolated {
		if err := setUpNamespace(scratch); err != nil {
			return err
		}
		return b.measure(ctx)
	}
	// The build comes first, since it may need the network.
	if err := b.provideHoldfast(ctx); err != nil {
		return err
	}
	if started, err := runIsolated(ctx, slices.Concat(os.Args[1:], []string{"-holdfast", b.holdfast})); started {
		return err
	}
	return b.measure(ctx)
}

// provideHoldfast makes b.holdfast the path of a binary.
func (b *bench) provideHoldfast(ctx context.Context) (err error) {
	if b.holdfast != "" {
		b.holdfast, err = findProgram(b.holdfast)
		return err
	}
	log.Print("building holdfast")
	b.holdfast = filepath.Join(b.scratch, "holdfast")
	out, err := exec.CommandContext(ctx, "go", "build", "-C", "../holdfast", "-o", b.holdfast).CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build holdfast; run this in cmd/bench, or give -holdfast: %w\n%s", err, out)
	}
	return nil
}
