package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrBuild is in the error of a compiler that ran and failed.
var ErrBuild = errors.New("the build failed")

const rustTarget = "wasm32-unknown-unknown"

// Build compiles the Go module or the crate in dir, and returns the path of the
// plugin.wasm that it wrote there. The compiler's messages go to log. A build
// that fails leaves the old file as it was.
func Build(ctx context.Context, dir string, log io.Writer) (string, error) {
	b := builder{dir: dir, log: log}
	compile, err := b.compiler()
	if err != nil {
		return "", err
	}
	// Beside the target, so that the rename is atomic.
	scratch, err := os.MkdirTemp(dir, ".holdfast-build-")
	if err != nil {
		return "", fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	defer os.RemoveAll(scratch)
	built, err := filepath.Abs(filepath.Join(scratch, "plugin.wasm"))
	if err != nil {
		return "", err
	}
	if err := compile(ctx, built); err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	target := filepath.Join(dir, "plugin.wasm")
	return target, os.Rename(built, target)
}

type builder struct {
	dir string
	log io.Writer
}

func (b builder) compiler() (func(ctx context.Context, output string) error, error) {
	if info, err := os.Stat(b.dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the one that has the plugin's go.mod or Cargo.toml", b.dir)
	}
	switch isGo, isRust := exists(filepath.Join(b.dir, "go.mod")), exists(filepath.Join(b.dir, "Cargo.toml")); {
	case isGo && isRust:
		return nil, fmt.Errorf("the folder %q has both go.mod and Cargo.toml; keep each plugin in a folder of its own", b.dir)
	case isGo:
		return b.buildGo, nil
	case isRust:
		return b.buildRust, nil
	}
	return nil, fmt.Errorf("the folder %q has no go.mod or Cargo.toml; name a plugin's folder, or make one with `holdfast plugin new`", b.dir)
}

func (b builder) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = b.dir, b.log
	return cmd
}

// explain tells a compiler that failed from one that could not start.
func explain(cmd *exec.Cmd, err error, install string) error {
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return fmt.Errorf("%w: %s ended with %w", ErrBuild, cmd.Args[0], err)
	}
	return fmt.Errorf("cannot run %s (%w); install %s", cmd.Args[0], err, install)
}

func (b builder) buildGo(ctx context.Context, output string) error {
	// The same sources give the same bytes wherever they are, so a digest can be pinned.
	cmd := b.command(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", output, ".")
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOWORK=off")
	if err := cmd.Run(); err != nil {
		return explain(cmd, err, "Go from https://go.dev/dl")
	}
	return nil
}

func (b builder) buildRust(ctx context.Context, output string) error {
	if b.lacksRustTarget(ctx) {
		return fmt.Errorf("this Rust toolchain lacks the target %s; add it with `rustup target add %[1]s`, "+
			"or install your distribution's package for it", rustTarget)
	}
	cmd := b.command(ctx, "cargo", "build", "--release", "--lib", "--target", rustTarget, "--message-format=json-render-diagnostics")
	messages, err := cmd.Output()
	if err != nil {
		return explain(cmd, err, "Rust from https://rustup.rs")
	}
	artifact, err := lastWasm(messages)
	if err != nil {
		return err
	}
	wasm, err := os.ReadFile(artifact)
	if err != nil {
		return err
	}
	return os.WriteFile(output, wasm, 0o666)
}

// lacksRustTarget is false if rustc cannot say: cargo then has the better message.
func (b builder) lacksRustTarget(ctx context.Context) bool {
	cmd := b.command(ctx, cmp.Or(os.Getenv("RUSTC"), "rustc"), "--print", "target-libdir", "--target", rustTarget)
	cmd.Stderr = nil
	libraries, err := cmd.Output()
	return err == nil && !exists(strings.TrimSpace(string(libraries)))
}

// lastWasm finds the crate's module in cargo's messages, since its place depends
// on the user's settings. Any that its dependencies make come before it.
func lastWasm(messages []byte) (path string, err error) {
	for dec := json.NewDecoder(bytes.NewReader(messages)); dec.More(); {
		var message struct{ Filenames []string }
		if err := dec.Decode(&message); err != nil {
			return "", fmt.Errorf("cannot read cargo's messages: %w", err)
		}
		for _, name := range message.Filenames {
			if filepath.Ext(name) == ".wasm" {
				path = name
			}
		}
	}
	if path == "" {
		return "", errors.New(`cargo made no Wasm module; set crate-type = ["cdylib"] under [lib] in Cargo.toml`)
	}
	return path, nil
}
