package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// The least that a ledger may declare. See abi.LedgerInfo.
const (
	minKey          = 512
	minValue        = 1024
	minBatchEntries = 16
)

func checkInfo(info *abi.LedgerInfo, allowVolatile bool) error {
	switch {
	case info.MaxKey < minKey:
		return fmt.Errorf("it declares max_key %d; a ledger must take keys of %d bytes", info.MaxKey, minKey)
	case info.MaxValue < minValue:
		return fmt.Errorf("it declares max_value %d; a ledger must take values of %d bytes", info.MaxValue, minValue)
	case info.MaxBatch < 0 || info.MaxBatch/minBatchEntries-info.MaxKey < info.MaxValue:
		return fmt.Errorf("it declares max_batch %d; that must be at least %d times max_key and max_value together", info.MaxBatch, minBatchEntries)
	case !info.Durable && !allowVolatile:
		return errors.New("it is not durable, so a restart would lose runs; choose another ledger, or set ledger.allow_volatile = true")
	}
	return nil
}

// checkSizes holds the host's writes to the limits that the ledger declared.
func checkSizes(txns []abi.Txn, info *abi.LedgerInfo) error {
	var key, value, batch int
	for _, txn := range txns {
		for _, put := range txn.Puts {
			key, value = max(key, len(put.Key)), max(value, len(put.Value))
			batch += len(put.Key) + len(put.Value)
		}
		for _, deleted := range txn.Deletes {
			key = max(key, len(deleted))
			batch += len(deleted)
		}
	}
	switch {
	case key > info.MaxKey:
		return abi.Errorf(abi.TooLarge, "a key of %d bytes is over its max_key of %d", key, info.MaxKey)
	case value > info.MaxValue:
		return abi.Errorf(abi.TooLarge, "a value of %d bytes is over its max_value of %d", value, info.MaxValue)
	case batch > info.MaxBatch:
		return abi.Errorf(abi.TooLarge, "a batch of %d bytes is over its max_batch of %d", batch, info.MaxBatch)
	}
	return nil
}

func checkCommit(txns int, result *abi.CommitResult) error {
	if len(result.Results) != txns {
		return fmt.Errorf("%d results for %d transactions", len(result.Results), txns)
	}
	versions := make([]uint64, 0, txns)
	for i, r := range result.Results {
		switch r.Outcome {
		case abi.Committed:
			if r.Version == 0 {
				return fmt.Errorf("transaction %d committed with version 0", i)
			}
			versions = append(versions, r.Version)
		case abi.Conflict, abi.Unknown:
		default:
			return fmt.Errorf("transaction %d has an outcome other than committed, conflict or unknown", i)
		}
	}
	slices.Sort(versions)
	if len(slices.Compact(versions)) != len(versions) {
		return errors.New("two transactions have the same version")
	}
	return nil
}

func checkGet(keys [][]byte, page *abi.Page) error {
	if page.More {
		return errors.New("it stopped short, so a key that is missing may not be absent")
	}
	for i, entry := range page.Entries {
		at := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, entry.Key) })
		if at < 0 {
			return fmt.Errorf("entry %d was not asked for, or is out of order", i)
		}
		keys = keys[at+1:]
	}
	return checkVersions(page.Entries)
}

func checkScan(scan abi.Scan, page *abi.Page) error {
	switch {
	case len(page.Entries) > scan.Limit:
		return fmt.Errorf("%d entries for a limit of %d", len(page.Entries), scan.Limit)
	case page.More && len(page.Entries) == 0:
		return errors.New("it stopped before the first entry")
	}
	direction := 1
	if scan.Reverse {
		direction = -1
	}
	for i, entry := range page.Entries {
		if bytes.Compare(entry.Key, scan.Start) < 0 || len(scan.End) > 0 && bytes.Compare(entry.Key, scan.End) >= 0 {
			return fmt.Errorf("entry %d is outside the range", i)
		}
		if i > 0 && bytes.Compare(entry.Key, page.Entries[i-1].Key) != direction {
			return fmt.Errorf("entry %d is out of order", i)
		}
	}
	return checkVersions(page.Entries)
}

func checkVersions(entries []abi.Entry) error {
	if i := slices.IndexFunc(entries, func(e abi.Entry) bool { return e.Version == 0 }); i >= 0 {
		return fmt.Errorf("entry %d has version 0", i)
	}
	return nil
}
