// Package pluginentry reads the settings by which a config selects a plugin.
package pluginentry

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

// IsFile reports whether source is the path of a .wasm file, and not a stock plugin's name.
func IsFile(source string) bool {
	return strings.EqualFold(filepath.Ext(source), ".wasm") && !strings.Contains(source, "://")
}

// IsModule reports whether source is a file or an oci:// reference, and not a plugin's name.
func IsModule(source string) bool { return IsFile(source) || strings.HasPrefix(source, "oci://") }

// ConfigJSON returns a plugin's config as a JSON object with its members in order, or "" if it is empty.
func ConfigJSON(config map[string]any) (string, error) {
	if len(config) == 0 {
		return "", nil
	}
	b, err := json.Marshal(config)
	if err != nil {
		return "", fmt.Errorf("the plugin's config cannot be written as JSON: %w", err)
	}
	return string(b), nil
}
