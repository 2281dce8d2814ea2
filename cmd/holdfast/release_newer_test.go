package main

import (
	"path/filepath"
	"testing"
)

// The formats within a ledger, and those of backups, retirements and sync, are tested beside their code.
func TestNewerFilesAreRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	const line = `{"v":2,"in":"another form"}` + "\n"
	for name, files := range map[string]map[string]string{
		"layout": {"layout": "2\n", "host.key": "in another form\n"},
		"seals":  {"seals.jsonl": line},
		"shreds": {"shreds.jsonl": line},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, "data_dir = '.'")
			for name, text := range files {
				w.write(name, text)
			}
			w.start("runs", "list").exits(exitUsage, "; upgrade Holdfast")
			for name, text := range files {
				equal(t, name, w.read(name), text)
			}
		})
	}
}

func TestANewerServerIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.serve()
	w.write(filepath.Join(".holdfast", serverFile), `{"v":2,"url":["in another form"]}`)
	w.start("runs", "list").exits(exitUsage, "a newer Holdfast is serving")
}
