package scaffold

import (
	"bytes"
	"go/format"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

var kinds = []string{"adapter", "provider", "ledger"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func list(dir string) (names []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestAnyValidNameStaysText(t *testing.T) {
	crateName := regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)+$`)
	for _, name := range []string{"shout", "func", "self", "con", "std", "v2", "7", "a.", "a..b", "A_-_b", "x.tmpl", "PLUGIN_NAME", strings.Repeat("x", 64)} {
		for _, kind := range kinds {
			golang, rust := must(Plugin{kind, name, "go"}.files(false)), must(Plugin{kind, name, "rust"}.files(false))

			mod := must(modfile.Parse("go.mod", must(fs.ReadFile(golang, "go.mod")), nil))
			if err := module.CheckPath(mod.Module.Mod.Path); err != nil {
				t.Error(err)
			}
			source := must(fs.ReadFile(golang, "main.go"))
			if !bytes.Equal(must(format.Source(source)), source) {
				t.Errorf("the main.go of the %s %s is not formatted", kind, name)
			}
			var cargo struct{ Package struct{ Name string } }
			if err := toml.Unmarshal(must(fs.ReadFile(rust, "Cargo.toml")), &cargo); err != nil || !crateName.MatchString(cargo.Package.Name) {
				t.Errorf("the %s %s is the crate %q: %v", kind, name, cargo.Package.Name, err)
			}
			for _, source := range [][]byte{source, must(fs.ReadFile(rust, "src/lib.rs"))} {
				if bytes.Count(source, []byte(" "+strconv.Quote(name)+",")) != 1 {
					t.Errorf("the %s %s does not declare its name:\n%s", kind, name, source)
				}
			}
			if readme := must(fs.ReadFile(rust, "README.md")); !bytes.HasPrefix(readme, []byte("# `"+name+"`\n")) {
				t.Errorf("the %s %s has the README:\n%s", kind, name, readme)
			}
		}
	}
}

func TestWrite(t *testing.T) {
	for language, want := range map[string][]string{
		"go":   {".gitignore", "README.md", "go.mod", "go.sum", "main.go", "main_test.go", "plugin.feature", "sdk"},
		"rust": {".gitignore", "Cargo.toml", "README.md", "plugin.feature", "src"},
	} {
		parent := t.TempDir()
		if err := Write(parent, Plugin{"provider", "shout", language}); err != nil {
			t.Fatal(err)
		}
		if got := list(filepath.Join(parent, "shout")); !slices.Equal(got, want) || len(list(parent)) != 1 {
			t.Errorf("%s: got %q in %q, want %q", language, got, list(parent), want)
		}
	}
}

func TestARefusalWritesNothing(t *testing.T) {
	parent := t.TempDir()
	if err := os.Mkdir(filepath.Join(parent, "empty"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(parent, "file"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	for plugin, want := range map[Plugin]string{
		{"ledger", "empty", "go"}:                 "exists, and was left as it is",
		{"ledger", "file", "rust"}:                "exists, and was left as it is",
		{"common", "shout", "go"}:                 "adapter, provider or ledger",
		{"ledger", "shout", "any"}:                "go or rust",
		{"ledger", "", "go"}:                      "is not valid",
		{"ledger", "..", "go"}:                    "is not valid",
		{"ledger", "empty/inside", "go"}:          "is not valid",
		{"ledger", `a"b`, "go"}:                   "is not valid",
		{"ledger", "a\n", "go"}:                   "is not valid",
		{"ledger", "é", "go"}:                     "is not valid",
		{"ledger", strings.Repeat("x", 65), "go"}: "is not valid",
		{"provider", "auto_x", "go"}:              "reserved",
		{"adapter", "v1", "go"}:                   "one of the host's own routes",
	} {
		if err := Write(parent, plugin); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", plugin, err, want)
		}
	}
	if !slices.Equal(list(parent), []string{"empty", "file"}) || len(list(filepath.Join(parent, "empty"))) > 0 ||
		string(must(os.ReadFile(filepath.Join(parent, "file")))) != "mine" {
		t.Errorf("the folder changed, and has %q", list(parent))
	}
}

func TestAMissingRustTargetIsNamed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for rustc is a shell script")
	}
	// Like the real one, it prints the place whether or not the target is there.
	dir := t.TempDir()
	rustc := filepath.Join(dir, "rustc")
	if err := os.WriteFile(rustc, []byte("#!/bin/sh\necho \"$0.d/wasm32-unknown-unknown/lib\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("RUSTC", rustc)
	if err := Write(dir, Plugin{"ledger", "tally", "rust"}); err != nil {
		t.Fatal(err)
	}
	_, err := Build(t.Context(), filepath.Join(dir, "tally"), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "rustup target add wasm32-unknown-unknown") {
		t.Errorf("got %v", err)
	}
}

func TestTheCratesOwnModuleIsTaken(t *testing.T) {
	const dependencies = `{"reason": "compiler-artifact", "filenames": ["dep.rlib", "dep.wasm"]}`
	got, err := lastWasm([]byte(dependencies + `{"filenames": ["mine.wasm", "mine.rlib"]} {"reason": "build-finished"}`))
	if got != "mine.wasm" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := lastWasm([]byte(`{"filenames": ["mine.rlib"]}`)); err == nil || !strings.Contains(err.Error(), "cdylib") {
		t.Errorf("got %v", err)
	}
}

// The pattern ./... leaves out _templates.
func TestTheGoTemplatesAreLintClean(t *testing.T) {
	linter, err := exec.LookPath("golangci-lint")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	args := []string{"run", "--allow-parallel-runners"}
	for _, kind := range kinds {
		args = append(args, "./"+path.Join("_templates/go", kind))
	}
	if out, err := exec.Command(linter, args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
