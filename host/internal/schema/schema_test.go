package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckNamesThePlace(t *testing.T) {
	s, err := Compile(`{"type": "object", "properties": {"n": {"type": "integer", "maximum": 9007199254740992}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Check(`{"n": 9007199254740992}`); err != nil {
		t.Error(err)
	}
	// The second differs from the maximum only beyond float64's precision.
	for _, bad := range []string{`{"n": "7"}`, `{"n": 9007199254740993}`} {
		if err := s.Check(bad); err == nil || !strings.HasPrefix(err.Error(), "at '/n'") {
			t.Errorf("Check(%s) = %v", bad, err)
		}
	}
}

func TestCompileReadsNoFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Compile(`{"$ref": "file://` + filepath.ToSlash(file) + `"}`); err == nil {
		t.Error("a reference to a file was followed")
	}
}
