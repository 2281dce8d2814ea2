package steps

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// changeFiles does to files in the data directory what an operator, or an accident, might.
func (w *World) changeFiles(names, change string) error {
	if !w.down {
		return kitErrorf("files are changed only while the server is down")
	}
	for name := range strings.SplitSeq(names, ", ") {
		if err := w.changeFile(name, change); err != nil {
			return fmt.Errorf("the file %s cannot be %s: %w", name, change, err)
		}
	}
	return nil
}

func (w *World) changeFile(name, change string) error {
	path := filepath.Join(w.target.DataDir, name)
	switch change {
	case "deleted":
		return os.Remove(path)
	case "put back":
		content, ok := w.backups[name]
		if !ok {
			return kitErrorf("it was not backed up")
		}
		return os.WriteFile(path, content, 0o600)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	switch change {
	case "backed up":
		w.backups[name] = content
		return nil
	case "cut in half":
		content = content[:len(content)/2]
	case "written twice over":
		content = append(content, content...)
	case "given a line of rubbish":
		content = append(content, "rubbish\n"...)
	}
	return os.WriteFile(path, content, 0o600)
}

// storedAtMost counts filler by the piece, since a store cuts a long text into pages.
func (w *World) storedAtMost(text string, most int) error {
	if err := w.expand(&text); err != nil {
		return err
	}
	perCopy := strings.Count(text, filler)
	if perCopy == 0 {
		return kitErrorf("only filler can be counted")
	}
	files, err := w.target.Stored()
	if err != nil {
		return inconclusivef("the kit could not read the store: %w", err)
	}
	pieces := 0
	for _, content := range files {
		pieces += bytes.Count(content, []byte(filler))
	}
	switch copies := (pieces + perCopy/2) / perCopy; {
	case copies == 0:
		return inconclusivef("the text is nowhere in the store. If that is compressed, encrypted or elsewhere, give a command that dumps it")
	case copies > most:
		return fmt.Errorf("the store holds %d copies of the text; want at most %d", copies, most)
	}
	return nil
}
