package host

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/host/internal/datadir"
)

const (
	rootKeyEnv  = "HOLDFAST_KEY"
	rootKeyFile = "host.key"
	rootKeySize = 32
)

// A rootKey wraps the ledger's own keys. It is found before anything else is
// opened, so that it is masked like any other secret.
type rootKey struct {
	key     []byte
	fromEnv bool
	// unsaved: there was none, and this one may be used only for a new ledger.
	unsaved bool
}

func findRootKey(dataDir string) (rootKey, error) {
	if text := os.Getenv(rootKeyEnv); text != "" {
		key, err := decodeRootKey(rootKeyEnv, text)
		return rootKey{key: key, fromEnv: true}, err
	}
	path := filepath.Join(dataDir, rootKeyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key := make([]byte, rootKeySize)
		_, _ = rand.Read(key) // never fails
		return rootKey{key: key, unsaved: true}, nil
	} else if err != nil {
		return rootKey{}, fmt.Errorf("cannot read the root key: %w", err)
	}
	key, err := decodeRootKey(path, string(text))
	return rootKey{key: key}, err
}

func decodeRootKey(source, text string) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != rootKeySize {
		return nil, fmt.Errorf("%s must hold %d bytes in base64, as from `openssl rand -base64 %[2]d`", source, rootKeySize)
	}
	return key, nil
}

// use returns the key for a ledger, once it is durable.
func (k rootKey) use(dir *datadir.Dir, fresh bool) ([]byte, error) {
	if k.unsaved {
		// Another host may have made the key, and gone, before this one got the lock.
		again, err := findRootKey(dir.Path(""))
		if err != nil {
			return nil, err
		}
		if !again.unsaved {
			k = again
		}
	}
	switch {
	case k.fromEnv:
	case fresh:
		// A key found beside a new ledger may be from a start that died before it was durable.
		if err := dir.Replace(rootKeyFile, []byte(base64.StdEncoding.EncodeToString(k.key)+"\n")); err != nil {
			return nil, fmt.Errorf("cannot save the root key: %w", err)
		}
	case k.unsaved:
		return nil, fmt.Errorf("the ledger is in use already, but its root key is missing; put back %s or set %s", rootKeyFile, rootKeyEnv)
	}
	return k.key, nil
}
