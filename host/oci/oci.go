// Package oci pushes plugin modules to OCI registries, and pulls them back.
//
// A reference is oci://HOST/REPOSITORY:TAG, or oci://HOST/REPOSITORY@sha256:HEX
// with the digest of a manifest. Modules are stored in the CNCF Wasm OCI
// artifact layout. Credentials are those that "docker login" saved. A registry
// on loopback is reached by plain HTTP, and any other by HTTPS.
package oci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry"
)

const (
	scheme         = "oci://"
	defaultMaxSize = 64 << 20

	// timeLimit keeps a stalled registry from holding up a host for ever.
	timeLimit = 5 * time.Minute
)

// ErrMalformed is wrapped by the error for a reference or pin that is wrong in
// itself, whatever the registry holds.
var ErrMalformed = errors.New("malformed")

// Options are for [Pull] and [Push]. The zero value is ready to use.
type Options struct {
	// CacheDir is where Pull keeps what it fetches, in the subdirectory "oci".
	// If it is empty, nothing is kept.
	CacheDir string
	// MaxSize is the largest module in bytes. Zero means 64 MiB.
	MaxSize int64
	// SHA256, if set, is the hash in hex that the module's own bytes must have.
	SHA256 string
}

// A job is a checked reference, and what its module is held to.
type job struct {
	ref     registry.Reference
	pin     digest.Digest // of the module; empty if there is none
	maxSize int64
	cache   cache
}

func newJob(ref string, opts Options) (*job, error) {
	const form = "write oci://HOST/REPOSITORY:TAG or oci://HOST/REPOSITORY@sha256:HEX"
	if hasLogin, _ := regexp.MatchString(`^([^/]*://)?[^/]*@`, ref); hasLogin {
		// It is not quoted, as it may hold a password.
		return nil, fmt.Errorf(`%w reference: it cannot hold a user or password; use "docker login"`, ErrMalformed)
	}
	rest, ok := strings.CutPrefix(ref, scheme)
	if !ok {
		return nil, fmt.Errorf("%w reference %q; %s", ErrMalformed, ref, form)
	}
	parsed, err := registry.ParseReference(rest)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w reference %q (%w); %s, with the repository in lower case", ErrMalformed, ref, err, form)
	case parsed.Reference == "":
		return nil, fmt.Errorf("%w reference %q: it has no tag or digest; %s", ErrMalformed, ref, form)
	}

	j := &job{ref: parsed, maxSize: opts.MaxSize, cache: cache(opts.CacheDir)}
	if j.maxSize <= 0 {
		j.maxSize = defaultMaxSize
	}
	if opts.SHA256 != "" {
		hex := strings.TrimPrefix(strings.ToLower(opts.SHA256), "sha256:")
		if j.pin = digest.NewDigestFromEncoded(digest.SHA256, hex); j.pin.Validate() != nil {
			return nil, fmt.Errorf("%w sha256 pin %q: it must be 64 hex digits", ErrMalformed, opts.SHA256)
		}
	}
	return j, nil
}

// checkModule needs only a module's description, so it can precede a transfer.
func (j *job) checkModule(d digest.Digest, size int64) error {
	switch {
	case size > j.maxSize:
		return fmt.Errorf("the module is larger than the %d bytes of limits.plugin_file", j.maxSize)
	case j.pin != "" && d != j.pin:
		return fmt.Errorf("the module has sha256 %s, but the pin is %s; if the change is expected, update the pin", d.Encoded(), j.pin.Encoded())
	}
	return nil
}

// checkWasm keeps out what no host could load, such as a WASI component.
func checkWasm(wasm []byte) error {
	if !bytes.HasPrefix(wasm, []byte("\x00asm\x01\x00\x00\x00")) {
		return errors.New(`it is not a core WebAssembly module; "holdfast plugin build" makes one`)
	}
	return nil
}

func withTimeLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("the registry took longer than %s", timeLimit))
}
