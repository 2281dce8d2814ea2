package keyring

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
)

// KeySize is the length of every key, in bytes.
const KeySize = 32

// NewKey returns a random key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // never fails
	return key
}

// Cipher is AES-256-GCM under a key. It makes a random nonce for each message, and keeps that in the ciphertext.
func Cipher(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Wrap encrypts under the current key.
func (r *Ring) Wrap(_ context.Context, plain, bound []byte) ([]byte, error) {
	gcm, err := Cipher(r.all()[0])
	if err != nil {
		return nil, err
	}
	return gcm.Seal(nil, nil, plain, bound), nil
}

// Unwrap decrypts under whichever key fits.
func (r *Ring) Unwrap(_ context.Context, wrapped, bound []byte) ([]byte, error) {
	for _, key := range r.all() {
		gcm, err := Cipher(key)
		if err != nil {
			return nil, err
		}
		if plain, err := gcm.Open(nil, nil, wrapped, bound); err == nil {
			return plain, nil
		}
	}
	return nil, fmt.Errorf("it was made with another root key; put back that %s or %s, or give it as %s", fileName, keyEnv, oldKeyEnv)
}
