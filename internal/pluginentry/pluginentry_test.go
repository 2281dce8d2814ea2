package pluginentry

import "testing"

func TestSourcesAndConfig(t *testing.T) {
	for source, want := range map[string]bool{"openai": false, "a.wasm": true, `dir\A.WASM`: true, "oci://r/a.wasm": false} {
		if got := IsFile(source); got != want {
			t.Errorf("IsFile(%s) = %v", source, got)
		}
	}
	for want, settings := range map[string]map[string]any{"": nil, `{"a":9007199254740993,"b":"x"}`: {"b": "x", "a": int64(1<<53 + 1)}} {
		if got, err := ConfigJSON(settings); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
