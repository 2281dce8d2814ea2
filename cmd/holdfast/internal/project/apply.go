package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"
)

// Apply carries out the whole plan, or puts back what it had changed. Each file
// is replaced in one step, so a kill leaves every one whole, and owned if it was.
func (p *Project) Apply(plan Plan) error {
	t := transaction{Project: p, staging: stateDir + "/" + p.client + ".tmp"}
	// A sync that was killed may have left it.
	if err := p.root.RemoveAll(t.staging); err != nil || len(plan.writes) == 0 {
		return err
	}
	err := t.run(plan.writes)
	if err == nil {
		return p.root.RemoveAll(t.staging)
	}
	for _, undo := range slices.Backward(t.undo) {
		// Going on would put back the old manifest, which does not own the new files.
		if undoErr := undo(); undoErr != nil {
			return fmt.Errorf("%w; and not all could be put back: %w; mend that, and sync again", err, undoErr)
		}
	}
	return fmt.Errorf("%w; nothing was changed", err)
}

type transaction struct {
	*Project
	staging string
	undo    []func() error
}

func (t *transaction) run(writes []write) error {
	if err := t.makeParents(t.staged("new", 0)); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return t.root.RemoveAll(t.staging) })
	// The old contents are staged too, so that putting them back needs no room on the disk.
	for i, w := range writes {
		if err := cmp.Or(t.stage(t.staged("old", i), w.from), t.stage(t.staged("new", i), w.to)); err != nil {
			return err
		}
	}
	for i, w := range writes {
		if err := cmp.Or(t.beforeStep(), t.checkStill(w)); err != nil {
			return err
		}
		if err := t.makeParents(w.path); err != nil {
			return err
		}
		if err := t.put(w.path, w.to, t.staged("new", i)); err != nil {
			return err
		}
		t.undo = append(t.undo, func() error { return t.put(w.path, w.from, t.staged("old", i)) })
	}
	return nil
}

func (t *transaction) staged(side string, i int) string {
	return t.staging + "/" + side + strconv.Itoa(i)
}

func (t *transaction) checkStill(w write) error {
	now, err := t.read(w.path)
	if err == nil && (now.exists != w.from.exists || now.text != w.from.text) {
		err = fmt.Errorf("%s changed during the sync; run it again", w.path)
	}
	return err
}

func (t *transaction) makeParents(name string) error {
	for _, dir := range parents(name) {
		if err := t.root.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		t.undo = append(t.undo, func() error {
			_ = t.root.Remove(dir) // it stays if something else has been put in it
			return nil
		})
		t.flush(path.Dir(dir))
	}
	return nil
}

func (t *transaction) stage(name string, content file) error {
	if err := t.beforeStep(); err != nil || !content.exists {
		return err
	}
	f, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(content.mode, 0o666))
	if err != nil {
		return err
	}
	_, err = f.WriteString(content.text)
	if err == nil && content.mode != 0 {
		err = f.Chmod(content.mode) // the umask has no say in a file that was there
	}
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return t.root.Chtimes(name, time.Time{}, content.modified)
}

func (t *transaction) put(name string, content file, staged string) error {
	defer t.flush(path.Dir(name))
	if !content.exists {
		return t.root.Remove(name)
	}
	return t.root.Rename(staged, name)
}

// flush keeps the steps in order through a power cut, where a directory can be synced.
func (t *transaction) flush(dir string) {
	if f, err := t.root.Open(dir); err == nil {
		_ = f.Sync()
		f.Close()
	}
}
