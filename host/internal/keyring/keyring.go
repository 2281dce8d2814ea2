// Package keyring is the root key of a host that has no key service: it comes
// from the environment or from a file, and wraps other keys with AES-256-GCM.
package keyring

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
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
	keySize  = 32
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
		r.keys, r.unsaved = [][]byte{newKey()}, true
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

func newKey() []byte {
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // never fails
	return key
}

func decode(source, text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != keySize {
		return nil, fmt.Errorf("%s must hold %d bytes in base64 and nothing else, as from `openssl rand -base64 %[2]d`", source, keySize)
	}
	return key, nil
}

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

func aead(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Wrap encrypts under the current key.
func (r *Ring) Wrap(_ context.Context, plain, bound []byte) ([]byte, error) {
	gcm, err := aead(r.all()[0])
	if err != nil {
		return nil, err
	}
	return gcm.Seal(nil, nil, plain, bound), nil
}

// Unwrap decrypts under whichever key fits.
func (r *Ring) Unwrap(_ context.Context, wrapped, bound []byte) ([]byte, error) {
	for _, key := range r.all() {
		gcm, err := aead(key)
		if err != nil {
			return nil, err
		}
		if plain, err := gcm.Open(nil, nil, wrapped, bound); err == nil {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("it was made with another root key; put back that %s or %s, or give it as %s", fileName, keyEnv, oldKeyEnv)
}

// Print tells the current key from any other, and says nothing else of it.
func (r *Ring) Print() string { return fmt.Sprintf("%.16x", sha256.Sum256(r.all()[0])) }

// Current returns a ring without the old keys.
func (r *Ring) Current() *Ring { return Of(r.all()[0]) }

// CanShare returns an error unless the operator provides each new key, so that other hosts can have it too.
func (r *Ring) CanShare() error {
	if !r.fromEnv {
		return fmt.Errorf("the hosts share a ledger, and a new key in one host's %s would lock out the others; give each its keys in %s and %s", fileName, keyEnv, oldKeyEnv)
	}
	return nil
}

// CanRotate returns an error if the operator has yet to provide a new key.
func (r *Ring) CanRotate() error {
	if keys := r.all(); r.fromEnv && slices.Equal(keys[0], keys[len(keys)-1]) {
		return fmt.Errorf("the root key is from %s, which the host cannot change; start it with a new key there and the present one in %s, then rotate", keyEnv, oldKeyEnv)
	}
	return nil
}

// Advance makes a new key the current one, and keeps the others. With a key from the environment the operator has done that.
func (r *Ring) Advance() error {
	if r.fromEnv {
		return nil
	}
	defer r.learn()
	return r.save(append([][]byte{newKey()}, r.keys...))
}

// DropOld destroys all but the current key, as far as it can, and returns what is left for the operator to do.
func (r *Ring) DropOld() (advice string, err error) {
	if !r.fromEnv {
		if err := r.save(r.keys[:1]); err != nil {
			return "", err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spare != nil {
		r.spare, advice = nil, "unset "+oldKeyEnv+", which only backups from before now need"
	}
	return advice, nil
}
