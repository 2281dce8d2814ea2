package stamp

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestSectionFollowsWhatIsBuilt(t *testing.T) {
	const goMod = "module example.com/m\ngo 1.26\nreplace example.com/dep => ./dep\nrequire example.com/dep "
	section := func(file, text string) []byte {
		files := map[string]string{
			"go.mod":            goMod + "v1.0.0",
			"main.go":           `package main; import (_ "example.com/dep"; _ "example.com/m/lib")`,
			"lib/lib.go":        "package lib\nimport _ \"embed\"\n//go:embed data.txt\nvar data string",
			"lib/lib_wasip1.go": "package lib",
			"lib/data.txt":      "data",
			"dep/go.mod":        "module example.com/dep",
			"dep/dep.go":        "package dep",
			file:                text,
		}
		dir := t.TempDir()
		for name, text := range files {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		section, err := Section(dir)
		if err != nil {
			t.Fatal(err)
		}
		return section
	}

	base := section("README", "")
	for _, c := range []struct {
		file, text string
		stale      bool
	}{
		{"lib/lib_wasip1.go", "package lib; var x int", true},
		{"lib/new.go", "package lib", true},
		{"lib/data.txt", "other data", true},
		{"go.mod", goMod + "v1.0.1", true},
		{"lib/lib_test.go", "package lib", false},
		{"unused/unused.go", "package unused", false},
	} {
		if stale := !bytes.Equal(base, section(c.file, c.text)); stale != c.stale {
			t.Errorf("after a change to %s, stale = %v", c.file, stale)
		}
	}
}
