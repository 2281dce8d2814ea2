package kv

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// expected reads a list of KEY=VALUE. Each has the version of its last put.
func (w *World) expected(list string) ([]abi.Entry, error) {
	if w.ledger == nil {
		return nil, errNoLedger
	}
	all, err := items(list)
	entries := make([]abi.Entry, len(all))
	for i, it := range all {
		entries[i] = abi.Entry{Key: it.key, Value: it.value, Version: w.model.entries[string(it.key)].Version}
	}
	return entries, err
}

func same(what string, want, got []abi.Entry) error {
	equal := func(a, b abi.Entry) bool {
		return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Version == b.Version
	}
	if slices.EqualFunc(want, got, equal) {
		return nil
	}
	// A long list is shown from just before its first difference.
	from := 0
	for from+3 < min(len(want), len(got)) && slices.EqualFunc(want[from:from+4], got[from:from+4], equal) {
		from++
	}
	lines := func(entries []abi.Entry) (lines []string) {
		for _, e := range entries[from:min(from+16, len(entries))] {
			lines = append(lines, fmt.Sprintf("%s=%s version %d", spell(e.Key), spell(e.Value), e.Version))
		}
		return lines
	}
	return script.Same(what+" gave the wrong entries", lines(want), lines(got), cmpopts.EquateEmpty())
}

func (w *World) wantContents(list string) error {
	want, err := w.expected(list)
	if err != nil {
		return err
	}
	return w.holds(want)
}

func (w *World) wantModel() error {
	if w.ledger == nil {
		return errNoLedger
	}
	return w.holds(w.model.sorted())
}

func (w *World) holds(want []abi.Entry) error {
	// As in the host, a get asks for no more than a batch could hold.
	for group := range slices.Chunk(want, w.info.MaxBatch/(w.info.MaxKey+w.info.MaxValue)) {
		keys := make([][]byte, len(group))
		for i := range group {
			keys[i] = group[i].Key
		}
		if err := w.get(keys, group); err != nil {
			return err
		}
	}
	return w.scanBothWays(abi.Scan{Limit: 1000}, want)
}

func (w *World) wantGet(keyList, list string) error {
	want, err := w.expected(list)
	if err != nil {
		return err
	}
	asked, err := items(keyList)
	if err != nil {
		return err
	}
	var keys [][]byte
	for _, it := range asked {
		keys = append(keys, it.key)
	}
	return w.get(keys, want)
}

func (w *World) get(keys [][]byte, want []abi.Entry) error {
	got, err := w.ledger.Get(w.Ctx, keys)
	if err != nil {
		return err
	}
	return same("get", want, got)
}

func (w *World) wantScan(start, end, list string) (err error) {
	want, err := w.expected(list)
	if err != nil {
		return err
	}
	var scan abi.Scan
	if scan.Start, err = unspell(start); err != nil {
		return err
	}
	if scan.End, err = unspell(end); err != nil {
		return err
	}
	for _, scan.Limit = range []int{1000, 1, 2, max(len(want), 3)} {
		if err := w.scanBothWays(scan, want); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) scanBothWays(scan abi.Scan, want []abi.Entry) error {
	want = slices.Clone(want)
	for _, scan.Reverse = range []bool{false, true} {
		what := fmt.Sprintf("the scan from %q to %q with limit %d and reverse %t", spell(scan.Start), spell(scan.End), scan.Limit, scan.Reverse)
		got, err := w.follow(scan, len(want))
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		if err := same(what+", followed while it set more,", want, got); err != nil {
			return err
		}
		slices.Reverse(want)
	}
	return nil
}

// follow reads page after page, until the range ends or has given more than expected.
func (w *World) follow(scan abi.Scan, expected int) (entries []abi.Entry, err error) {
	for {
		page, err := w.ledger.Scan(w.Ctx, scan)
		if entries = append(entries, page.Entries...); err != nil || !page.More || len(entries) > expected {
			return entries, err
		}
		if last := entries[len(entries)-1].Key; scan.Reverse {
			scan.End = last
		} else {
			scan.Start = append(slices.Clone(last), 0)
		}
	}
}
