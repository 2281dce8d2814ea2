package keyring

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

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
	return r.save(append([][]byte{NewKey()}, r.keys...))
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
