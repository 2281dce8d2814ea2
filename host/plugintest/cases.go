package plugintest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

func (r *runner) readCases() (features []*script.Feature, err error) {
	paths := r.Cases
	if len(paths) == 0 && r.file != "" {
		paths = []string{filepath.Dir(r.file)}
	}
	for _, path := range paths {
		files, err := featureFiles(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the cases: %w", err)
		}
		if len(files) == 0 && len(r.Cases) > 0 {
			return nil, fmt.Errorf("there is no .feature file in %s", path)
		}
		for _, file := range files {
			feature, err := parse(os.ReadFile, file)
			if err != nil {
				return nil, err
			}
			features = append(features, feature)
		}
	}
	return features, nil
}

func featureFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		// Editors and archivers leave hidden files with the same ending.
		if name := entry.Name(); !entry.IsDir() && strings.EqualFold(filepath.Ext(name), ".feature") && name[0] != '.' {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, err
}

func parse(read func(string) ([]byte, error), name string) (*script.Feature, error) {
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	return script.Parse(name, text)
}
