package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/tetratelabs/wazero"

	"github.com/holdfast/holdfast/host/internal/rewrite"
)

// The cache has a directory for each module, named for its bytes as rewritten,
// in which wazero keeps its files:
//
//	sha256-DIGEST/lock
//	sha256-DIGEST/wazero-VERSION-ARCH-OS/KEY         compiled code
//	sha256-DIGEST/wazero-VERSION-ARCH-OS/KEY.CRC.ok  empty
//
// wazero's own checksum leaves out a file's lengths and function offsets, so
// damage there would crash the host. A file is used only if the marker beside
// it has its checksum.
type cacheEntry string

const (
	entryPrefix = "sha256-"
	// A module below minCachedBytes compiles too quickly to be worth a directory.
	minCachedBytes = 8 << 10
	// lockWait bounds the wait for another process that is compiling.
	lockWait = 30 * time.Second
	// An entry unused for cacheLife is removed when another is added.
	cacheLife = 30 * 24 * time.Hour
)

// compileCached compiles through the disk cache if it can, and without if not.
func (s *Sandbox) compileCached(ctx context.Context, source rewrite.Result) (*program, error) {
	if s.opts.CacheDir == "" || len(source.Wasm) < minCachedBytes {
		return compile(ctx, wazero.NewCompilationCache(), source)
	}
	entry := cacheEntry(filepath.Join(s.opts.CacheDir, fmt.Sprintf("%s%x", entryPrefix, sha256.Sum256(source.Wasm))))
	prog, cacheErr := entry.compile(ctx, source)
	if cacheErr == nil {
		return prog, nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// wazero's errors do not tell a bad cache from a bad module. Trying again does.
	prog, err := compile(ctx, wazero.NewCompilationCache(), source)
	if err != nil {
		_ = os.RemoveAll(string(entry))
		return nil, err
	}
	s.opts.Logger.Warn("the cache of compiled plugins cannot be used, so starting is slower",
		"dir", s.opts.CacheDir, "error", s.clean(cacheErr.Error(), maxErrorBytes))
	return prog, nil
}

func (e cacheEntry) compile(ctx context.Context, source rewrite.Result) (*program, error) {
	cache, err := wazero.NewCompilationCacheWithDir(string(e))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	_ = os.Chtimes(string(e), now, now) // A read-only cache still serves.

	good, bad := e.check()
	if len(good) == 0 || len(bad) > 0 {
		// Processes that start together compile once.
		lock := flock.New(filepath.Join(string(e), "lock"))
		wait, cancel := context.WithTimeout(ctx, lockWait)
		defer cancel()
		if _, err := lock.TryLockContext(wait, 20*time.Millisecond); err != nil {
			return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
		}
		defer lock.Close()

		good, bad = e.check()
		for _, file := range bad {
			if err := os.RemoveAll(file); err != nil {
				return nil, err
			}
		}
		removeUnused(filepath.Dir(string(e)), now.Add(-cacheLife))
	}

	prog, err := compile(ctx, cache, source)
	if err != nil {
		return nil, err
	}
	for _, file := range e.files() {
		if good[file] {
			continue
		}
		// Without its marker, the file is only compiled again.
		if marker, err := markerOf(file); err == nil {
			_ = os.WriteFile(marker, nil, 0o600)
		}
	}
	return prog, nil
}

// files lists the entry's compiled code.
func (e cacheEntry) files() []string {
	names, _ := fs.Glob(os.DirFS(string(e)), "wazero-*/*") // The pattern is valid.
	var files []string
	for _, name := range names {
		if filepath.Ext(name) == "" {
			files = append(files, filepath.Join(string(e), name))
		}
	}
	return files
}

// check sorts the entry's files by whether their markers vouch for them.
func (e cacheEntry) check() (good map[string]bool, bad []string) {
	good = make(map[string]bool)
	for _, file := range e.files() {
		marker, err := markerOf(file)
		if err == nil {
			_, err = os.Stat(marker)
		}
		if err == nil {
			good[file] = true
		} else {
			bad = append(bad, file)
		}
	}
	return good, bad
}

func markerOf(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%s.%08x.ok", file, sum.Sum32()), errors.Join(err, f.Close())
}

// removeUnused removes the entries last used before the cutoff, as far as it can.
func removeUnused(dir string, cutoff time.Time) {
	names, _ := fs.Glob(os.DirFS(dir), entryPrefix+strings.Repeat("[0-9a-f]", 64))
	for _, name := range names {
		entry := filepath.Join(dir, name)
		if info, err := os.Stat(entry); err == nil && info.IsDir() && info.ModTime().Before(cutoff) {
			_ = os.RemoveAll(entry)
		}
	}
}
