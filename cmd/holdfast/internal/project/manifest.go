package project

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

const manifestVersion = 1

type manifest struct {
	Version  int       `json:"version"`
	Bindings []Binding `json:"bindings"`
	// Files is by path.
	Files map[string]claim `json:"files"`
}

// A claim says that a file, or a section of it, is sync's for as long as it has one of these contents.
type claim struct {
	// SHA256 has more than one only while a sync is under way.
	SHA256  []string `json:"sha256"`
	Comment string   `json:"comment,omitempty"`
}

// digest passes over blank space at the end of a line or of the text, where editors differ.
func digest(text string) string {
	var trimmed strings.Builder
	for line := range strings.Lines(strings.TrimRight(clean(text), " \t\n")) {
		trimmed.WriteString(strings.TrimRight(line, " \t\n") + "\n")
	}
	sum := sha256.Sum256([]byte(trimmed.String()))
	return hex.EncodeToString(sum[:])
}

func (p *Project) manifestPath() string { return stateDir + "/" + p.client + ".json" }

func (p *Project) readManifest() (err error) {
	if p.lastFile, err = p.read(p.manifestPath()); err != nil || !p.lastFile.exists {
		return err
	}
	err = json.Unmarshal([]byte(clean(p.lastFile.text)), &p.last)
	if p.last.Version > manifestVersion {
		return fmt.Errorf("%s has version %d, and this holdfast reads version %d; upgrade it", p.manifestPath(), p.last.Version, manifestVersion)
	}
	if err == nil {
		err = p.last.check()
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w; restore it, or delete it and the files that sync wrote", p.manifestPath(), err)
	}
	return nil
}

// check takes nothing on trust, since a manifest comes with a checkout.
func (m manifest) check() error {
	if m.Version != manifestVersion {
		return fmt.Errorf("it does not have version %d", manifestVersion)
	}
	names := map[string]bool{}
	for _, b := range m.Bindings {
		if !validName(b.Name) || names[b.Name] {
			return fmt.Errorf("the name %q is repeated, or not one that sync gives", b.Name)
		}
		names[b.Name] = true
	}
	for path := range m.Files {
		if err := checkPath(path); err != nil {
			return err
		}
	}
	return nil
}

func checkPath(path string) error {
	first, _, _ := strings.Cut(strings.ToLower(path), "/")
	if _, err := filepath.Localize(path); err != nil || !fs.ValidPath(path) || first == "." || first == ".git" || first == stateDir {
		return fmt.Errorf("%q is not a place in the project for a client's file", path)
	}
	return nil
}

func (m manifest) text() (string, error) {
	text, err := json.MarshalIndent(m, "", "  ")
	return string(text) + "\n", err
}
