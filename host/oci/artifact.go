package oci

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// The layout is https://tag-runtime.cncf.io/wgs/wasm/deliverables/wasm-oci-artifact/:
// an image manifest with a config and one layer of these types.
const (
	configType = "application/vnd.wasm.config.v0+json"
	layerType  = "application/wasm"
)

type wasmConfig struct {
	Created      time.Time       `json:"created"`
	Architecture string          `json:"architecture"`
	OS           string          `json:"os"`
	LayerDigests []digest.Digest `json:"layerDigests"`
}

// A blob is some bytes and their description.
type blob struct {
	ocispec.Descriptor
	data []byte
}

func newBlob(mediaType string, data []byte) blob {
	return blob{content.NewDescriptorFromBytes(mediaType, data), data}
}

// wrap returns the config and manifest for a module. They depend on its bytes
// alone, so that a module has the same digest whenever and wherever it is pushed.
func wrap(module blob) (config, manifest blob, err error) {
	data, err := json.Marshal(wasmConfig{
		Created:      time.Unix(0, 0).UTC(), // some readers require the field
		Architecture: "wasm", OS: "wasip1", LayerDigests: []digest.Digest{module.Digest},
	})
	if err != nil {
		return blob{}, blob{}, err
	}
	config = newBlob(configType, data)

	layer := module.Descriptor
	// "oras pull" saves only the layers that have a title.
	layer.Annotations = map[string]string{ocispec.AnnotationTitle: "plugin.wasm"}
	data, err = json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: config.Descriptor, Layers: []ocispec.Descriptor{layer},
	})
	return config, newBlob(ocispec.MediaTypeImageManifest, data), err
}

// moduleIn returns the description of the module that a manifest points to.
func moduleIn(data []byte) (ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("its manifest is malformed: %w", err)
	}
	var modules []ocispec.Descriptor
	for _, layer := range manifest.Layers {
		if layer.MediaType == layerType {
			modules = append(modules, layer)
		}
	}
	if len(modules) != 1 {
		return ocispec.Descriptor{}, fmt.Errorf(`it is not a plugin: it has %d layers of type %s, and needs 1; publish it with "holdfast plugin push"`, len(modules), layerType)
	}
	if m := modules[0]; m.Size < 0 || m.Digest.Validate() != nil || m.Digest.Algorithm() != digest.SHA256 {
		return ocispec.Descriptor{}, fmt.Errorf("its manifest is malformed: the module has the size %d and the digest %.80q, not a sha256", m.Size, m.Digest)
	}
	return modules[0], nil
}
