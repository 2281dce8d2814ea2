package kv

import (
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// A model is what a correct ledger would hold, with the versions that the one
// under test chose.
type model struct {
	entries map[string]abi.Entry
	used    map[uint64]bool
}

func newModel() *model { return &model{entries: map[string]abi.Entry{}, used: map[uint64]bool{}} }

// apply's errors finish a sentence about the transaction.
func (m *model) apply(txn abi.Txn, result abi.TxnResult) error {
	failing := slices.IndexFunc(txn.Checks, func(c abi.Check) bool { return m.entries[string(c.Key)].Version != c.Version })
	switch {
	case result.Outcome == abi.Unknown:
		return fmt.Errorf("ended as %s, though nothing was wrong with the storage", abi.Unknown)
	case result.Outcome == abi.Conflict && failing < 0:
		return fmt.Errorf("ended in a %s, though all its checks hold once the transactions before it have taken effect", abi.Conflict)
	case result.Outcome == abi.Conflict:
		return nil
	case failing >= 0:
		check := txn.Checks[failing]
		return fmt.Errorf("committed, but must conflict: it expects the key %s to be %s, and that is %s; "+
			"test every check, against the store as the transactions before it have left it",
			spell(check.Key), atVersion(check.Version), atVersion(m.entries[string(check.Key)].Version))
	}
	if err := m.use(result.Version); err != nil {
		return err
	}
	for _, put := range txn.Puts {
		m.entries[string(put.Key)] = abi.Entry{Key: put.Key, Value: put.Value, Version: result.Version}
	}
	for _, key := range txn.Deletes {
		delete(m.entries, string(key))
	}
	return nil
}

func (m *model) use(version uint64) error {
	if m.used[version] {
		return fmt.Errorf("was given the version %d, which was used before: "+
			"keep a counter that never goes back, even when keys are deleted or the ledger is reopened", version)
	}
	m.used[version] = true
	return nil
}

func (m *model) sorted() (entries []abi.Entry) {
	for _, key := range slices.Sorted(maps.Keys(m.entries)) {
		entries = append(entries, m.entries[key])
	}
	return entries
}

func atVersion(version uint64) string {
	if version == 0 {
		return "absent"
	}
	return fmt.Sprint("at version ", version)
}
