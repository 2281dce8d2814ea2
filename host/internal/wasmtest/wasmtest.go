// Package wasmtest builds Wasm guests for tests.
package wasmtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/metrics"
	"sync"
	"testing"
)

// Rogue is the import path of a guest that misbehaves on request. It holds a
// provider, an adapter and two ledgers; its package comment lists what they do.
const Rogue = "github.com/holdfast/holdfast/host/internal/wasmtest/testdata/rogue"

// Crooked is the import path of a guest that holds ledgers which misbehave.
const Crooked = "github.com/holdfast/holdfast/host/internal/wasmtest/testdata/crooked"

// builds has a function for each package that was asked for, which builds it once.
var builds sync.Map

// Build compiles a main package, given by import path or by a path relative to
// the test's directory, into a plugin module.
func Build(t testing.TB, pkgPath string) []byte {
	t.Helper()
	once, _ := builds.LoadOrStore(pkgPath, sync.OnceValues(func() ([]byte, error) { return build(t.TempDir(), pkgPath) }))
	wasm, err := once.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Clone(wasm)
}

func build(dir, pkgPath string) ([]byte, error) {
	file := filepath.Join(dir, "plugin.wasm")
	// With no commit or build id in it, the module keeps its digest, and so its
	// place in CacheDir, until its own sources change.
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", file, pkgPath)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=-mod=readonly")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", pkgPath, err, out)
	}
	return os.ReadFile(file)
}

// Allocated returns how many bytes the process allocates while f runs. It may be
// off by a few megabytes, but does not stop the world, so it suits fuzzing.
func Allocated(f func()) uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	f()
	metrics.Read(sample)
	return sample[0].Value.Uint64() - before
}

// CacheDir returns a cache of compiled code that all test binaries share and
// that outlives them, since compiling a guest takes seconds.
func CacheDir(t testing.TB) string {
	t.Helper()
	base, err := os.UserCacheDir()
	if err != nil {
		return t.TempDir()
	}
	return filepath.Join(base, "holdfast-test")
}
