package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

// IsFile reports whether Source is the path of a .wasm file, and not a stock plugin's name.
func (p Plugin) IsFile() bool {
	return strings.EqualFold(filepath.Ext(p.Source), ".wasm") && !strings.Contains(p.Source, "://")
}

// IsModule reports whether Source is a file or an oci:// reference, and not a plugin's name.
func (p Plugin) IsModule() bool { return p.IsFile() || strings.HasPrefix(p.Source, "oci://") }

// JSON returns Config as a JSON object with its members in order, or "" if it is empty.
func (p Plugin) JSON() (string, error) {
	if len(p.Config) == 0 {
		return "", nil
	}
	b, err := json.Marshal(p.Config)
	if err != nil {
		return "", fmt.Errorf("the plugin's config cannot be written as JSON: %w", err)
	}
	return string(b), nil
}
