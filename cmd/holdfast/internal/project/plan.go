package project

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// An Action is what a sync does with a file, or with its section of one.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Delete    Action = "delete"
	Unchanged Action = "unchanged"
)

// A Change is the plan for one path.
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	// Section: the rest of the file is the user's.
	Section bool `json:"section,omitzero"`
}

// A Plan has been checked against every destination.
type Plan struct {
	Changes []Change
	writes  []write
}

// A write replaces one state of a path with another.
type write struct {
	path     string
	from, to file
}

// Plan works out how to bring the project to these files. Its error names every path that stands in the way.
func (p *Project) Plan(bindings []Binding, files []abi.ClientFile) (Plan, error) {
	final := manifest{Version: manifestVersion, Bindings: bindings, Files: map[string]claim{}}
	// The manifest owns both the old and the new while files are replaced, so that a sync can follow one that was killed.
	during := manifest{Version: manifestVersion, Bindings: bindings, Files: map[string]claim{}}
	maps.Copy(during.Files, p.last.Files)
	wanted := map[string]*abi.ClientFile{}
	for _, f := range files {
		wanted[f.Path] = &f
		final.Files[f.Path] = claim{SHA256: []string{digest(contentOf(&f))}, Comment: f.Comment}
		during.Files[f.Path] = claim{SHA256: append(p.owned(f.Path, f.Comment), digest(contentOf(&f))), Comment: f.Comment}
	}

	plan := Plan{Changes: []Change{}}
	var problems []error
	for _, path := range slices.Sorted(maps.Keys(during.Files)) {
		comment := during.Files[path].Comment
		w, action, err := p.planFile(path, comment, wanted[path])
		problems = append(problems, err)
		if action != Unchanged {
			plan.writes = append(plan.writes, w)
		}
		if action != Unchanged || wanted[path] != nil {
			plan.Changes = append(plan.Changes, Change{Path: path, Action: action, Section: comment != ""})
		}
	}
	duringText, duringErr := during.text()
	finalText, finalErr := final.text()
	if err := errors.Join(append(problems, duringErr, finalErr)...); err != nil {
		return Plan{}, err
	}
	record := p.lastFile
	if len(plan.writes) > 0 {
		record = record.with(duringText)
		plan.writes = slices.Insert(plan.writes, 0, write{p.manifestPath(), p.lastFile, record})
	}
	if clean(record.text) != finalText {
		plan.writes = append(plan.writes, write{p.manifestPath(), record, record.with(finalText)})
	}
	return plan, nil
}

// owned returns the digests under which a path's file or section is sync's.
func (p *Project) owned(path, comment string) []string {
	if old := p.last.Files[path]; old.Comment == comment {
		return slices.Clone(old.SHA256)
	}
	return nil
}

// contentOf gives a section whole lines, so that its end marker has a line of its own.
func contentOf(f *abi.ClientFile) string {
	if f.Comment != "" && !strings.HasSuffix(f.Text, "\n") {
		return f.Text + "\n"
	}
	return f.Text
}

// with returns the file with another text, and the same permissions.
func (f file) with(text string) file { return file{exists: true, text: text, mode: f.mode} }

// planFile takes a nil want for a file that should go.
func (p *Project) planFile(path, comment string, want *abi.ClientFile) (w write, _ Action, err error) {
	if err := checkPath(path); err != nil {
		return w, Unchanged, err
	}
	w.path = path
	if w.from, err = p.read(path); err != nil {
		return w, Unchanged, err
	}
	have, found, what, remedy := w.from.text, w.from.exists, path, "move it away or delete it"
	var s section
	if comment != "" {
		if s, err = findSection(w.from.text, comment, p.client); err != nil {
			return w, Unchanged, fmt.Errorf("%s %w", path, err)
		}
		have, found = s.body, s.found
		what, remedy = "holdfast's section of "+path, "move your own lines out of it, and delete the rest with its two markers"
	}

	action, content, owned := Delete, "", p.owned(path, comment)
	if want != nil {
		action, content = Update, contentOf(want)
	}
	switch {
	// A file that is just what sync would write is taken as its own, whatever the manifest says.
	case !found && want == nil, found && want != nil && clean(have) == clean(content):
		return w, Unchanged, nil
	case !found:
		action = Create
	case len(owned) == 0:
		return w, Unchanged, fmt.Errorf("%s is not in the manifest, so it is not sync's to replace; %s", what, remedy)
	case !slices.Contains(owned, digest(have)):
		return w, Unchanged, fmt.Errorf("%s has been edited since sync wrote it; undo that, or %s", what, remedy)
	}

	switch {
	case comment != "" && w.from.exists && w.from.mode&0o200 == 0:
		return w, Unchanged, fmt.Errorf("%s is read-only; make it writable", path)
	case comment != "":
		text, err := s.replace(path, content)
		if err != nil {
			return w, Unchanged, fmt.Errorf("%s %w", path, err)
		}
		w.to = w.from.with(text)
	case want != nil:
		w.to = w.from.with(content)
	}
	return w, action, nil
}
