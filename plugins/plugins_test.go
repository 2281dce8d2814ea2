package plugins_test

import (
	"bytes"
	"testing"

	"github.com/holdfast/holdfast/plugins"
	"github.com/holdfast/holdfast/plugins/internal/stamp"
)

func TestStockIsBuiltFromTheseSources(t *testing.T) {
	section, err := stamp.Section("bundle")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.HasSuffix(plugins.Stock(), section) {
		t.Error(`stock.wasm is stale: run "go generate ./plugins"`)
	}
}
