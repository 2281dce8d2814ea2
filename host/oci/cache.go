package oci

import (
	_ "crypto/sha256" // package digest uses whichever hashes are linked in
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
)

// A cache is a directory of manifests and modules, named by digest, or "" for
// none. It is never trusted: a file that fails its digest counts as missing.
// That is also why writing it needs no sync, and may fail unreported.
type cache string

func (c cache) path(d digest.Digest) string {
	return filepath.Join(string(c), "oci", d.Algorithm().String(), d.Encoded())
}

func (c cache) get(d digest.Digest, maxSize int64) (data []byte, ok bool) {
	if c == "" || d.Validate() != nil {
		return nil, false
	}
	f, err := os.Open(c.path(d))
	if err != nil {
		return nil, false
	}
	defer f.Close()
	data, err = io.ReadAll(io.LimitReader(f, maxSize))
	return data, err == nil && d.Algorithm().FromBytes(data) == d
}

func (c cache) put(d digest.Digest, data []byte) {
	if c == "" {
		return
	}
	path := c.path(d)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	f, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return
	}
	_, err = f.Write(data)
	if errors.Join(err, f.Close()) != nil || os.Rename(f.Name(), path) != nil {
		_ = os.Remove(f.Name())
	}
}
