// Package keyring is the root key of a host that has no key service: it comes
// from the environment or from a file, and wraps other keys with AES-256-GCM.
package keyring

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/anchor"
)

const (
	keyEnv    = "HOLDFAST_KEY"
	oldKeyEnv = "HOLDFAST_OLD_KEY"
	// The file has a key on each line, the current one first. It has a second only during a rotation.
	fileName = "host.key"
)

// A Ring is the current root key, and any that it is taking over from. It is safe for concurrent use.
type Ring struct {
	// Learn, if set, is told each key's text before the key is used, so that it is masked like any secret.
	Learn func(...string)

	dir     anchor.Dir
	fromEnv bool
	// unsaved: there was none, and this one may be used only for a new ledger.
	unsaved bool

	mu   sync.RWMutex
	keys [][]byte
	// spare is from the environment, and never written to the file.
	spare []byte
}

// Of returns a ring of one key, which cannot be rotated.
func Of(key []byte) *Ring { return &Ring{fromEnv: true, keys: [][]byte{key}} }

// Find reads the keys, or makes one if there are none. It writes nothing.
func Find(dataDir string) (r *Ring, err error) {
	r = new(Ring)
	if text := os.Getenv(oldKeyEnv); text != "" {
		if r.spare, err = decode(oldKeyEnv, text); err != nil {
			return nil, err
		}
	}
	if text := os.Getenv(keyEnv); text != "" {
		key, err := decode(keyEnv, text)
		r.keys, r.fromEnv = [][]byte{key}, true
		return r, err
	}
	path := filepath.Join(dataDir, fileName)
	text, err := config.Secret{File: path}.Read()
	if errors.Is(err, fs.ErrNotExist) {
		r.keys, r.unsaved = [][]byte{NewKey()}, true
		return r, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the root key: %w", err)
	}
	for line := range strings.Lines(text) {
		key, err := decode(path, line)
		if err != nil {
			return nil, err
		}
		r.keys = append(r.keys, key)
	}
	return r, nil
}

func decode(source, text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != KeySize {
		return nil, fmt.Errorf("%s must hold %d bytes in base64 and nothing else, as from `openssl rand -base64 %[2]d`", source, KeySize)
	}
	return key, nil
}

// Missing reports whether [Find] found no key.
func (r *Ring) Missing() bool { return r.unsaved }

// Texts returns the keys as they would be written.
func (r *Ring) Texts() (texts []string) {
	for _, key := range r.all() {
		texts = append(texts, base64.RawStdEncoding.EncodeToString(key))
	}
	return texts
}

func (r *Ring) all() [][]byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.spare == nil {
		return r.keys
	}
	return append(slices.Clip(r.keys), r.spare)
}

// Use readies the ring for a ledger, and returns once its keys are durable.
func (r *Ring) Use(dir anchor.Dir, fresh bool) error {
	// Another host may have made or rotated the key, and gone, before this one got the lock.
	again, err := Find(dir.Path(""))
	if err != nil {
		return err
	}
	if r.dir = dir; !again.unsaved {
		r.keys, r.unsaved = again.keys, false
		r.learn()
	}
	switch {
	case r.fromEnv:
	case r.unsaved && !fresh:
		return fmt.Errorf("the ledger is not new, or is shared, and its root key is missing; put back %s, or set %s to the same key on every host", fileName, keyEnv)
	// Such a file may be from a host that died before it was durable.
	case fresh || len(r.keys) > 1:
		return r.save(r.keys)
	}
	return nil
}

func (r *Ring) learn() {
	if r.Learn != nil {
		r.Learn(r.Texts()...)
	}
}

// save uses the keys only once they are durable.
func (r *Ring) save(keys [][]byte) error {
	var text []byte
	for _, key := range keys {
		text = append(base64.StdEncoding.AppendEncode(text, key), '\n')
	}
	if err := r.dir.Replace(fileName, text); err != nil {
		return fmt.Errorf("cannot save the root key: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = keys
	return nil
}

// SaveIn gives another data directory the ring's keys, durably.
func (r *Ring) SaveIn(dir anchor.Dir) error { return (&Ring{dir: dir}).save(r.keys) }
