package api

// The sources of a plugin, besides a path or an oci:// reference in the config.
const (
	SourceStock  = "stock"  // it is part of the host
	SourceLoaded = "loaded" // it was loaded at run time
)

// A Plugin describes one plugin of a Wasm module.
type Plugin struct {
	// Kind is "adapter", "provider" or "ledger".
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Digest identifies the module, as "sha256:" and hex digits.
	Digest string `json:"digest"`
	// ConfigSchema is a JSON Schema, as text. It is empty if the plugin takes no config.
	ConfigSchema string   `json:"config_schema,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	// Features are the optional parts of the ABI that it has, such as "http".
	Features []string `json:"features,omitempty"`

	// Source is where a host has the plugin from.
	Source string `json:"source,omitempty"`
	// Serves lists what uses the plugin, in the config's terms, such as "providers.local".
	Serves []string `json:"serves,omitempty"`
	// Error says why a plugin that an earlier host loaded cannot be used.
	Error string `json:"error,omitempty"`
}

// A PluginList is the answer of the routes for plugins.
type PluginList struct {
	Plugins []Plugin `json:"plugins"`
}
