// Package library keeps each plugin module for exactly as long as something
// holds it: the config, a load at run time, a request, or an unfinished run.
// Modules are kept in the ledger too, so that a run can finish on its own after
// a restart, whatever has become of the file.
package library

import (
	"context"
	"sync"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/plugins"
)

// A Library is safe for concurrent use.
type Library struct {
	sandbox *sandbox.Sandbox
	store   *store.Store

	mu      sync.Mutex
	modules map[string]*Module
}

// A Module is one version of a file, by digest.
type Module struct {
	library *Library
	digest  string
	// holders is guarded by the library's lock. At zero the module is gone for good.
	holders int

	mu   sync.Mutex
	code *sandbox.Module
	// broken is why the stored module cannot be compiled. Trying again would not help.
	broken error
	// unsaved is the file, until it is known to be in the ledger.
	unsaved *store.Module
	// onlyStock: there is no file to save, unless an operator adds one with the same bytes.
	onlyStock bool
}

// New returns an empty library.
func New(sb *sandbox.Sandbox) *Library { return &Library{sandbox: sb, modules: map[string]*Module{}} }

// UseStore must come before any module is saved or read back. The ledger is
// itself a plugin, so a library has to begin without one.
func (l *Library) UseStore(st *store.Store) { l.store = st }

// Add compiles a file, and holds its module.
func (l *Library) Add(ctx context.Context, label string, wasm []byte) (*Module, error) {
	return l.add(ctx, label, wasm, &store.Module{Label: label, Wasm: wasm})
}

// AddStock is [Library.Add] for the module in the binary, whose file is not kept for the ledger.
func (l *Library) AddStock(ctx context.Context) (*Module, error) {
	return l.add(ctx, "stock", plugins.Stock(), nil)
}

func (l *Library) add(ctx context.Context, label string, wasm []byte, file *store.Module) (*Module, error) {
	code, err := l.sandbox.Load(ctx, label, wasm)
	if err != nil {
		return nil, err
	}
	m := l.Hold(code.Digest())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.code == nil || m.onlyStock {
		m.unsaved, m.onlyStock = file, file == nil
	}
	if m.code == nil {
		m.code, m.broken = code, nil
	} else {
		code.Close()
	}
	return m, nil
}

// Hold holds a module that is in the library or in the ledger. It reads and
// compiles nothing until the module is used.
func (l *Library) Hold(digest string) *Module {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.modules[digest] == nil {
		l.modules[digest] = &Module{library: l, digest: digest}
	}
	l.modules[digest].holders++
	return l.modules[digest]
}

// Sweep deletes from the ledger the modules that nothing holds. It must not
// overlap [Module.Save], nor come before every unfinished run holds its module.
func (l *Library) Sweep(ctx context.Context) error {
	return l.store.DropModules(ctx, func(digest string) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.modules[digest] != nil
	})
}

// Digest identifies the module, as "sha256:" and hex digits.
func (m *Module) Digest() string { return m.digest }

// Retain holds the module once more. It reports false if the last holder has let go.
func (m *Module) Retain() bool {
	m.library.mu.Lock()
	defer m.library.mu.Unlock()
	if m.holders > 0 {
		m.holders++
	}
	return m.holders > 0
}

// Release undoes one hold. The last frees the module's code and instances.
func (m *Module) Release() {
	l := m.library
	l.mu.Lock()
	m.holders--
	last := m.holders == 0
	if last {
		delete(l.modules, m.digest)
	}
	l.mu.Unlock()
	if !last {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.code != nil {
		m.code.Close()
	}
}

// Code returns the compiled module, reading it from the ledger if need be. The caller holds it.
func (m *Module) Code(ctx context.Context) (*sandbox.Module, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.code != nil || m.broken != nil {
		return m.code, m.broken
	}
	stored, err := m.library.store.Module(ctx, m.digest)
	if err == nil {
		m.code, err = m.library.sandbox.Load(ctx, stored.Label, stored.Wasm)
	}
	if code := api.CodeOf(err); ctx.Err() == nil && (code == "" || code == api.CodeRecordDamaged) {
		m.broken = err
	}
	return m.code, err
}

// Save makes sure that the module is in the ledger.
func (m *Module) Save(ctx context.Context) error {
	m.mu.Lock()
	unsaved := m.unsaved
	m.mu.Unlock()
	if unsaved == nil {
		return nil
	}
	if err := m.library.store.SaveModule(ctx, m.digest, unsaved); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsaved = nil
	return nil
}
