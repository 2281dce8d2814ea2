package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/rewrite"
)

// A Module is a handle on a loaded Wasm file.
type Module struct {
	sandbox *Sandbox
	label   string
	program *program
	closed  bool // guarded by sandbox.mu
}

// Digest identifies the file, as "sha256:" and hex digits.
func (m *Module) Digest() string { return m.program.digest }

// Plugins lists what the module holds.
func (m *Module) Plugins() []abi.PluginInfo { return slices.Clone(m.program.plugins) }

// Load compiles a module, unless one with the same bytes is loaded, and asks
// what it holds. The label, such as a path, names it in messages. Each Load
// gives a handle of its own, for [Module.Close].
func (s *Sandbox) Load(ctx context.Context, label string, wasm []byte) (*Module, error) {
	prog, err := s.load(ctx, label, wasm)
	if err != nil {
		return nil, s.errorf("loading plugin module %s: %w", label, err)
	}
	return &Module{sandbox: s, label: label, program: prog}, nil
}

func (s *Sandbox) load(ctx context.Context, label string, wasm []byte) (*program, error) {
	if int64(len(wasm)) > s.opts.MaxFile {
		return nil, fmt.Errorf("the file is larger than limits.plugin_file (%s)", byteSize(s.opts.MaxFile))
	}
	if !bytes.HasPrefix(wasm, []byte("\x00asm")) {
		return nil, errors.New("the file is not WebAssembly; build a Go plugin with " + goBuild)
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.working.Done()
	ctx, cancel := s.untilClose(ctx)
	defer cancel()

	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(wasm))
	if prog := s.reopen(digest); prog != nil {
		return prog, nil
	}
	source, err := rewrite.Module(wasm)
	if err != nil {
		return nil, err
	}
	if source.Overhead > s.opts.MaxMemory {
		return nil, fmt.Errorf("its tables need more memory than limits.plugin_memory (%s)", byteSize(s.opts.MaxMemory))
	}
	prog, err := s.compileCached(ctx, source)
	if err != nil {
		return nil, err
	}
	prog.digest = digest
	if prog.plugins, err = s.describe(ctx, label, prog); err != nil {
		prog.close()
		return nil, err
	}
	s.add(prog)
	return prog, nil
}

// untilClose returns a context that also ends when the sandbox closes.
func (s *Sandbox) untilClose(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.ctx, func() { cancel(errClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *Sandbox) describe(ctx context.Context, label string, prog *program) ([]abi.PluginInfo, error) {
	in, err := s.start(prog, s.opts.Logger.With("module", label))
	if err != nil {
		return nil, err
	}
	defer in.close()

	known := []abi.Feature{abi.FeatureHTTP, abi.FeatureDeliver, abi.FeatureRender, abi.FeatureLookup, abi.FeaturePostgres}
	req := &abi.Request{Op: abi.OpDescribe, Describe: &abi.Describe{ABI: abi.Version, Features: known}}
	reply, err := in.call(ctx, req, nil)
	if err == nil {
		err = s.checkReply("", req.Op, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("describe: %w", err)
	}
	return reply.Describe.Plugins, checkManifest(reply.Describe)
}

// checkManifest lets unknown kinds and features pass: a newer module may also
// hold plugins that this host can use.
func checkManifest(m *abi.Manifest) error {
	if m.ABI != abi.Version {
		return fmt.Errorf("it uses ABI version %d and this host uses %d; use a build made for this host", m.ABI, abi.Version)
	}
	if len(m.Plugins) == 0 {
		return errors.New("it holds no plugins; in Go, call guest.Register from an init function, not from main")
	}
	seen := make(map[[2]string]bool)
	for _, p := range m.Plugins {
		key := [2]string{string(p.Kind), p.Name}
		if p.Kind == "" || p.Name == "" {
			return errors.New("it describes a plugin with no kind or no name")
		}
		if seen[key] {
			return fmt.Errorf("it describes the %s %s twice", p.Kind, p.Name)
		}
		seen[key] = true
	}
	return nil
}
