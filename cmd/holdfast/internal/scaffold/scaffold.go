// Package scaffold writes a new plugin's folder, and builds one into a module.
//
// A folder is the union of _templates/{any,LANGUAGE}/{common,KIND}. A file that
// ends in .tmpl is a text/template. The others are source code that editors and
// linters can read as it is, with PLUGIN_NAME for the name.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/tools/txtar"

	"github.com/holdfast/holdfast/host/config"
)

//go:generate go run ./packsdk

var (
	//go:embed all:_templates
	templates embed.FS
	//go:embed sdk_gen.txtar
	sdk []byte
)

// A Plugin says what to scaffold.
type Plugin struct {
	Kind     string // adapter, provider or ledger
	Name     string
	Language string // go or rust
}

// Package is the name of the Go module or the crate. Their rules are narrower
// than a plugin name's, and the kind in front keeps clear of reserved words.
func (p Plugin) Package() string {
	words := strings.FieldsFunc(strings.ToLower(p.Name), func(r rune) bool { return strings.ContainsRune("_.-", r) })
	return p.Kind + "-" + strings.Join(words, "-")
}

// validName allows only what needs no escape in a path, or between quotes in any of the files.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

func (p Plugin) check() error {
	switch {
	case !slices.Contains([]string{"adapter", "provider", "ledger"}, p.Kind):
		return fmt.Errorf("the kind must be adapter, provider or ledger, not %q", p.Kind)
	case p.Language != "go" && p.Language != "rust":
		return fmt.Errorf("the language must be go or rust, not %q", p.Language)
	case !validName.MatchString(p.Name):
		return fmt.Errorf("the name %q is not valid: use 1 to 64 letters, digits, '_', '.' or '-', starting with a letter or digit", p.Name)
	}

	// Once loaded, the name is also an agent's or a route's.
	served := config.Default()
	switch p.Kind {
	case "provider":
		served.Agents[p.Name] = served.Agents["echo"]
	case "adapter":
		served.Adapters = map[string]config.Adapter{p.Name: {Plugin: config.Plugin{Source: "mcp"}}}
	}
	if err := served.WithDefaults().Validate(); err != nil {
		return fmt.Errorf("a host could not serve the %s under that name: %w", p.Kind, err)
	}
	return nil
}

// Write makes the folder parent/NAME, whole or not at all. It never writes over anything.
func Write(parent string, p Plugin) error {
	if err := p.check(); err != nil {
		return err
	}
	target := filepath.Join(parent, p.Name)
	if _, err := os.Lstat(target); err == nil {
		return fmt.Errorf("%s exists, and was left as it is; choose another name", target)
	}
	files, err := p.files(inGoWorkspace(parent))
	if err != nil {
		return err
	}

	// Beside the target, so that the rename is atomic.
	scratch, err := os.MkdirTemp(parent, ".holdfast-new-")
	if err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", target, err)
	}
	defer os.RemoveAll(scratch)
	staged := filepath.Join(scratch, "plugin")
	if err := os.CopyFS(staged, files); err != nil {
		return fmt.Errorf("cannot make the folder %s: %w", target, err)
	}
	return os.Rename(staged, target)
}

// files returns the folder's contents.
func (p Plugin) files(inGoWorkspace bool) (fs.FS, error) {
	folder := new(txtar.Archive)
	if p.Language == "go" {
		folder = txtar.Parse(sdk)
		folder.Files = slices.DeleteFunc(folder.Files, func(f txtar.File) bool { return f.Name == "go.work" && !inGoWorkspace })
	}
	err := fs.WalkDir(templates, "_templates", func(source string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		parts := strings.Split(source, "/")
		if language, kind := parts[1], parts[2]; language != "any" && language != p.Language || kind != "common" && kind != p.Kind {
			return nil
		}
		data, err := templates.ReadFile(source)
		data = bytes.ReplaceAll(data, []byte("PLUGIN_NAME"), []byte(p.Name))
		folder.Files = append(folder.Files, txtar.File{Name: path.Join(parts[3:]...), Data: data})
		return err
	})
	for i := range folder.Files {
		err = errors.Join(err, p.expand(&folder.Files[i]))
	}
	if err != nil {
		return nil, err
	}
	return txtar.FS(folder)
}

func (p Plugin) expand(file *txtar.File) error {
	name, isTemplate := strings.CutSuffix(file.Name, ".tmpl")
	if !isTemplate {
		return nil
	}
	parsed, err := template.New(name).Parse(string(file.Data))
	if err != nil {
		return err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, p)
	file.Name, file.Data = name, text.Bytes()
	return err
}

// inGoWorkspace reports whether there is a go.work in dir or above it. The go
// command would then refuse a module that the file does not list.
func inGoWorkspace(dir string) bool {
	dir, _ = filepath.Abs(dir) // With no working directory, the write fails next.
	for !exists(filepath.Join(dir, "go.work")) {
		if filepath.Dir(dir) == dir {
			return false
		}
		dir = filepath.Dir(dir)
	}
	return true
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
