package steps

import (
	"context"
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

func (w *World) refusesToStart(ctx context.Context, words string) error {
	before, err := os.ReadFile(w.target.OutputFile())
	if err != nil {
		return kitErrorf("%w", err)
	}
	switch err := w.start(ctx); {
	case err == nil:
		return fmt.Errorf("the server started; want it to exit and say %q", words)
	case w.target.Exited() == nil:
		return err
	}
	after, err := os.ReadFile(w.target.OutputFile())
	if err != nil {
		return kitErrorf("%w", err)
	}
	if said := strings.TrimPrefix(string(after), string(before)); !strings.Contains(said, words) {
		return fmt.Errorf("the server exited without saying %q; it said %q", words, said)
	}
	return nil
}
