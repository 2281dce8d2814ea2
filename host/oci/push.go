package oci

import (
	"bytes"
	"context"
	"fmt"
)

// Push stores a module under the tag in ref, and returns a reference by digest,
// which can only ever name these bytes. The same module always gets the same digest.
func Push(ctx context.Context, ref string, wasm []byte, opts Options) (pinnedRef string, err error) {
	j, err := newJob(ref, opts)
	if err != nil {
		return "", err
	}
	ctx, cancel := withTimeLimit(ctx)
	defer cancel()
	client := newClient(j.ref)
	defer client.close()

	if pinnedRef, err = j.push(ctx, client, newBlob(layerType, wasm)); err != nil {
		return "", fmt.Errorf("push %s: %w", ref, client.explain(err))
	}
	return pinnedRef, nil
}

func (j *job) push(ctx context.Context, c *client, module blob) (string, error) {
	if j.ref.ValidateReferenceAsTag() != nil {
		return "", fmt.Errorf("%w reference: a push needs a tag, not a digest; write oci://HOST/REPOSITORY:TAG", ErrMalformed)
	}
	if err := j.checkModule(module.Digest, module.Size); err != nil {
		return "", err
	}
	if err := checkWasm(module.data); err != nil {
		return "", err
	}
	config, manifest, err := wrap(module)
	if err != nil {
		return "", err
	}

	for _, b := range []blob{config, module} {
		if err := c.Push(ctx, b.Descriptor, bytes.NewReader(b.data)); err != nil {
			return "", err
		}
	}
	// The tag moves last, so it never points to a part.
	if err := c.PushReference(ctx, manifest.Descriptor, bytes.NewReader(manifest.data), j.ref.Reference); err != nil {
		return "", err
	}
	pinned := j.ref
	pinned.Reference = manifest.Digest.String()
	return scheme + pinned.String(), nil
}
