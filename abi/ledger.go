package abi

// LedgerInfo is what a ledger declares when it opens.
type LedgerInfo struct {
	// Durable: what is committed survives a power cut.
	Durable bool `json:"durable,omitempty"`
	// Shared: other hosts may use the same store.
	Shared bool `json:"shared,omitempty"`
	// MaxKey is the longest key in bytes, at least 512.
	MaxKey int `json:"max_key"`
	// MaxValue is the longest value in bytes, at least 1024. The host writes
	// longer ones as chunks.
	MaxValue int `json:"max_value"`
	// MaxBatch is the most bytes of keys and values in one commit, at least
	// 16 times MaxKey and MaxValue together.
	MaxBatch int `json:"max_batch"`
}

// Commit is a batch of transactions. They take effect in order, each whole or
// not at all, and each sees those before it.
type Commit struct {
	Txns []Txn `json:"txns"`
}

// A Txn writes if all of its checks hold. No key is written twice in one Txn.
type Txn struct {
	Checks  []Check  `json:"checks,omitempty"`
	Puts    []Put    `json:"puts,omitempty"`
	Deletes [][]byte `json:"deletes,omitempty"`
}

// A Check holds if the key has this version. Version 0 means absent.
type Check struct {
	Key     []byte `json:"key"`
	Version uint64 `json:"version,omitempty"`
}

// A Put sets a key's value.
type Put struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value,omitempty"`
}

// CommitResult has one element for each transaction.
type CommitResult struct {
	Results []TxnResult `json:"results"`
}

// An Outcome is how a transaction ended.
type Outcome string

// The outcomes. An error from commit makes the whole batch Unknown.
const (
	Committed Outcome = "committed" // and durable
	Conflict  Outcome = "conflict"  // a check failed; nothing was written
	Unknown   Outcome = "unknown"   // it may have been written, or may yet be
)

// TxnResult is the end of one transaction.
type TxnResult struct {
	Outcome Outcome `json:"outcome"`
	// Version is given to every key that a committed transaction put. It is
	// never 0, and never used twice.
	Version uint64 `json:"version,omitempty"`
}

// Get reads keys. Its [Page] has those that exist, in the order asked.
type Get struct {
	Keys [][]byte `json:"keys"`
}

// Scan reads the keys from Start up to but not including End, in byte order.
type Scan struct {
	Start []byte `json:"start,omitempty"`
	// End is empty for no upper bound.
	End []byte `json:"end,omitempty"`
	// Limit is the most entries to return, at least 1.
	Limit int `json:"limit"`
	// Reverse reads the same range from its last key down.
	Reverse bool `json:"reverse,omitempty"`
}

// A Page is the result of a read.
type Page struct {
	Entries []Entry `json:"entries,omitempty"`
	// More is set if a scan may have stopped before the end of its range. A
	// ledger may stop short of Limit to keep its reply small, though never
	// before the first entry.
	More bool `json:"more,omitempty"`
}

// An Entry is a stored key.
type Entry struct {
	Key     []byte `json:"key"`
	Value   []byte `json:"value,omitempty"`
	Version uint64 `json:"version"`
}
