package kv

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// An item is a word of a list in a scenario: KEY, KEY=VALUE or KEY@TXN. Keys
// and values are percent-encoded, since a table's cell cannot hold every byte.
type item struct {
	key, value []byte
	txn        string
}

func items(list string) (all []item, err error) {
	for word := range strings.FieldsSeq(list) {
		word, txn, _ := strings.Cut(word, "@")
		key, value, _ := strings.Cut(word, "=")
		it := item{txn: txn}
		if it.key, err = unspell(key); err != nil {
			return nil, err
		}
		if it.value, err = unspell(value); err != nil {
			return nil, err
		}
		all = append(all, it)
	}
	return all, nil
}

func unspell(text string) ([]byte, error) {
	raw, err := url.PathUnescape(text)
	return []byte(raw), err
}

// spell writes bytes as a scenario would, or in brief if they are many.
func spell(b []byte) string {
	const brief = 32
	if len(b) > brief {
		return fmt.Sprintf("%s...(%d bytes, sha256 %.4x)", spell(b[:brief/2]), len(b), sha256.Sum256(b))
	}
	return strings.ReplaceAll(url.QueryEscape(string(b)), "+", "%20")
}

func (w *World) commitTable(table script.Table) error {
	txns := make([]abi.Txn, len(table))
	for i, row := range table {
		for column, cell := range row {
			if err := w.fill(&txns[i], column, cell); err != nil {
				return fmt.Errorf("row %d: %w", i+1, err)
			}
		}
	}
	results, err := w.commit(txns...)
	if err != nil {
		return err
	}
	for i, row := range table {
		if want, given := row["outcome"]; given && want != string(results[i].Outcome) {
			return fmt.Errorf("row %d: want the outcome %q, got %q", i+1, want, results[i].Outcome)
		}
		if row["name"] != "" && results[i].Outcome == abi.Committed {
			w.named[row["name"]] = results[i].Version
		}
	}
	return nil
}

func (w *World) fill(txn *abi.Txn, column, cell string) error {
	list, err := items(cell)
	for _, it := range list {
		switch column {
		case "name", "outcome":
		case "puts":
			txn.Puts = append(txn.Puts, abi.Put{Key: it.key, Value: it.value})
		case "deletes":
			txn.Deletes = append(txn.Deletes, it.key)
		case "checks":
			version, known := w.named[it.txn]
			if !known && it.txn != "absent" {
				return fmt.Errorf("a check is KEY@absent, or KEY@NAME for a transaction of an earlier batch; none is named %q", it.txn)
			}
			txn.Checks = append(txn.Checks, abi.Check{Key: it.key, Version: version})
		default:
			return fmt.Errorf("there is no column %q: use name, checks, puts, deletes and outcome", column)
		}
	}
	return err
}
