package memory

import (
	"fmt"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

// The ledger contract is tested through Wasm, in host/internal/ledger.

func TestEachPluginIsItsOwnStore(t *testing.T) {
	first, second := Plugin().Ledger, Plugin().Ledger
	value := []byte("kept")
	put := abi.Txn{Puts: []abi.Put{{Key: []byte("k"), Value: value}}}
	if _, err := first.Commit(nil, &abi.Commit{Txns: []abi.Txn{put}}); err != nil {
		t.Fatal(err)
	}
	clear(value)
	if _, err := first.Open(nil); err != nil {
		t.Fatal(err)
	}

	get := &abi.Get{Keys: [][]byte{[]byte("k")}}
	if page, err := first.Get(nil, get); err != nil || len(page.Entries) != 1 || string(page.Entries[0].Value) != "kept" {
		t.Errorf("the first ledger holds %+v, %v after Open; want the value as it was put", page, err)
	}
	if page, err := second.Get(nil, get); err != nil || len(page.Entries) != 0 {
		t.Errorf("the second ledger holds %+v, %v; want nothing", page, err)
	}
}

func TestOrderedKeysKeepTheTreeShallow(t *testing.T) {
	const keys = 20_000
	var root *node
	for i := range keys {
		root = root.put(fmt.Sprintf("up%06d", i), "", 1)
		root = root.put(fmt.Sprintf("down%06d", keys-i), "", 1)
	}
	for i := 0; i < keys; i += 2 {
		root = root.remove(fmt.Sprintf("up%06d", i))
	}
	if got := height(root); got > 100 {
		t.Errorf("the tree is %d deep, want about 40", got)
	}
}

func height(n *node) int {
	if n == nil {
		return 0
	}
	return 1 + max(height(n.left), height(n.right))
}
