package oci

import (
	"context"
	"fmt"
	"io"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// maxManifest is the size that the OCI distribution spec asks clients to accept.
const maxManifest = 4 << 20

// Pull returns the module that ref names, once it has matched every digest that
// leads to it.
//
// A module that is pinned, by a digest in ref or by opts.SHA256, needs no
// registry if it is in the cache. A bare tag is looked up every time.
func Pull(ctx context.Context, ref string, opts Options) ([]byte, error) {
	j, err := newJob(ref, opts)
	if err != nil {
		return nil, err
	}
	ctx, cancel := withTimeLimit(ctx)
	defer cancel()
	client := newClient(j.ref)
	defer client.close()

	wasm, err := j.pull(ctx, client)
	if err == nil {
		err = checkWasm(wasm)
	}
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", ref, client.explain(err))
	}
	return wasm, nil
}

func (j *job) pull(ctx context.Context, c *client) ([]byte, error) {
	// A pin overrules a tag, but must agree with a digest, and only the manifest can show that.
	if j.ref.ValidateReferenceAsTag() == nil {
		if wasm, ok := j.cache.get(j.pin, j.maxSize); ok {
			return wasm, nil
		}
	}
	manifest, ok := j.cache.get(digest.Digest(j.ref.Reference), maxManifest) // a tag finds nothing
	if !ok {
		var err error
		if manifest, err = j.fetchManifest(ctx, c); err != nil {
			return nil, err
		}
	}

	module, err := moduleIn(manifest)
	if err != nil {
		return nil, err
	}
	if err := j.checkModule(module.Digest, module.Size); err != nil {
		return nil, err
	}
	if wasm, ok := j.cache.get(module.Digest, module.Size); ok {
		return wasm, nil
	}
	// Fetching by name alone lets a blob of the wrong size get as far as its digest.
	_, body, err := c.Blobs().FetchReference(ctx, module.Digest.String())
	if err != nil {
		return nil, err
	}
	return j.receive("module", module, body)
}

func (j *job) fetchManifest(ctx context.Context, c *client) ([]byte, error) {
	// This refuses a description whose digest is not the one in the reference.
	manifest, body, err := c.FetchReference(ctx, j.ref.Reference)
	if err != nil {
		return nil, err
	}
	if manifest.Size > maxManifest {
		body.Close()
		return nil, fmt.Errorf("its manifest is larger than %d bytes", maxManifest)
	}
	return j.receive("manifest", manifest, body)
}

// receive reads and closes a body, and caches it if it is what was described.
func (j *job) receive(what string, want ocispec.Descriptor, body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, want.Size+1))
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", what, err)
	}
	if int64(len(data)) > want.Size {
		return nil, fmt.Errorf("digest mismatch: the %s should be %s, of %d bytes, but the registry sent more; %s", what, want.Digest, want.Size, damaged)
	}
	if got := want.Digest.Algorithm().FromBytes(data); got != want.Digest {
		return nil, fmt.Errorf("digest mismatch: the %s should be %s, but the registry sent %s; %s", what, want.Digest, got, damaged)
	}
	j.cache.put(want.Digest, data)
	return data, nil
}

const damaged = "its copy is damaged or has been tampered with"
