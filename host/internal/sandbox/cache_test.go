package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

// padding makes a module large enough for the cache.
var padding = strings.Repeat("x", minCachedBytes)

// startWith starts a sandbox on the cache, makes one call, and returns its log.
func startWith(t *testing.T, dir string) string {
	t.Helper()
	book, logger := newLogBook()
	m, err := open(t, Options{CacheDir: dir, Logger: logger}).Load(t.Context(), "test.wasm", wasmtest.Constant("p", padding))
	if err == nil {
		_, err = provider(t, m).Call(t.Context(), "a", stepRequest(""))
	}
	if err != nil {
		t.Error(err)
	}
	return book.take()
}

func cachedFile(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	if len(entries) != 1 {
		t.Fatalf("the cache has %d entries", len(entries))
	}
	good, bad := cacheEntry(filepath.Join(dir, entries[0].Name())).check()
	for file := range good {
		if len(good) == 1 && len(bad) == 0 {
			return file
		}
	}
	t.Fatalf("good files %v, bad files %v", good, bad)
	return ""
}

func TestCacheIsReused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not yet [made]")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if log := startWith(t, dir); log != "" {
				t.Error(log)
			}
		})
	}
	wg.Wait()

	file, old := cachedFile(t, dir), time.Now().Add(-time.Hour).Truncate(time.Minute)
	must(t, os.Chtimes(file, old, old))
	startWith(t, dir)
	if info, err := os.Stat(cachedFile(t, dir)); err != nil || !info.ModTime().Equal(old) {
		t.Errorf("the module was compiled again; %v", err)
	}
}

func TestDamagedCacheIsRepaired(t *testing.T) {
	dir := t.TempDir()
	startWith(t, dir)
	file := cachedFile(t, dir)
	intact, err := os.ReadFile(file)
	must(t, err)

	damaged := [][]byte{nil, intact[:len(intact)/2]}
	// The header and the table of function offsets come first.
	for i := 0; i < 64; i += 2 {
		flipped := []byte(string(intact))
		flipped[i] ^= 0x55
		damaged = append(damaged, flipped)
	}
	for _, data := range damaged {
		must(t, os.WriteFile(file, data, 0o600))
		if log := startWith(t, dir); log != "" {
			t.Error(log)
		}
		cachedFile(t, dir)
	}
}

func TestUnusableCacheOnlyWarns(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if log := startWith(t, file); !strings.Contains(log, "cannot be used") {
		t.Errorf("the log is %q", log)
	}
}

func TestCacheDropsWhatIsUnused(t *testing.T) {
	dir := t.TempDir()
	recent, stale, foreign := entryPrefix+strings.Repeat("a", 64), entryPrefix+strings.Repeat("b", 64), entryPrefix+"notes"
	for name, age := range map[string]time.Duration{recent: cacheLife / 2, stale: 2 * cacheLife, foreign: 2 * cacheLife} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		must(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
	_, err := open(t, Options{CacheDir: dir}).Load(t.Context(), "bad.wasm", stub{ExportCall: "other", Reply: []byte(padding)}.Wasm())
	wantError(t, err, "not a Holdfast plugin")

	left, err := os.ReadDir(dir)
	if err != nil || len(left) != 2 || left[0].Name() != recent || left[1].Name() != foreign {
		t.Errorf("the cache holds %v; %v", left, err)
	}
}
