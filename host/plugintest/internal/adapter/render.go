package adapter

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/loader"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

func (w *World) renderSteps() []script.Step {
	return []script.Step{
		{Form: "the host asks it to render JSON", Do: w.render},
		{Form: "the files are JSON", Do: func(want []string) error {
			paths, err := w.paths()
			if err != nil {
				return err
			}
			return script.Same("the files differ", fmt.Sprintf("%q", want), fmt.Sprintf("%q", paths))
		}},
		{Form: `the file "PATH" contains TEXT`, Do: func(name, want string) error {
			paths, err := w.paths()
			if i := slices.Index(paths, name); i >= 0 {
				return script.Contains("the file", want, w.rendered.Files[i].Text)
			} else if err == nil {
				err = fmt.Errorf("there is no file %q among %q", name, paths)
			}
			return err
		}},
	}
}

func (w *World) render(bindings []abi.Binding) error {
	req := abi.Request{Op: abi.OpRender, Render: &abi.Render{Bindings: bindings}}
	reply, err := w.ask(abi.FeatureRender, req)
	if w.rendered = nil; reply == nil {
		return err
	}
	w.rendered = reply.Render
	if err := loader.CheckFiles(w.rendered.Files, redact.New(nil)); err != nil {
		return fmt.Errorf("it %w", err)
	}
	for _, f := range w.rendered.Files {
		if err := checkSyntax(f); err != nil {
			return fmt.Errorf("the file %q is not what its name says, so escape the text that goes into it: %w", f.Path, err)
		}
	}
	// The twin forgives what comes of the clock or of chance.
	again, err := w.twin.Aside(0, req)
	if err != nil {
		return err
	}
	return script.Same("the same bindings must give the same files, or every sync would change them", w.rendered, again.Render)
}

func checkSyntax(f abi.ClientFile) error {
	switch path.Ext(f.Path) {
	case ".json":
		return json.Unmarshal([]byte(f.Text), new(json.RawMessage))
	case ".toml":
		return toml.Unmarshal([]byte(f.Text), new(any))
	}
	return nil
}

func (w *World) paths() (paths []string, err error) {
	if w.rendered == nil {
		return nil, w.lacks("files", "the host asks it to render JSON")
	}
	for _, f := range w.rendered.Files {
		paths = append(paths, f.Path)
	}
	return paths, nil
}
