package library

import (
	"context"
	"testing"

	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/plugins"
)

// The next binary has another stock module, and the operator's copy must outlast that.
func TestAFileWithTheStockModulesBytesIsStillSaved(t *testing.T) {
	box, err := sandbox.New(t.Context(), sandbox.Options{CacheDir: wasmtest.CacheDir(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close(context.Background())
	for _, order := range [][]string{{"stock"}, {"stock", "file"}, {"file", "stock"}} {
		l := New(box)
		var m *Module
		for _, source := range order {
			if source == "stock" {
				m, err = l.AddStock(t.Context())
			} else {
				m, err = l.Add(t.Context(), source, plugins.Stock())
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if kept := m.unsaved != nil; kept != (len(order) == 2) {
			t.Errorf("after %q, the file is kept: %t", order, kept)
		}
	}
}
