package transfer

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// Memory holds one page of each side, and one batch.
const (
	pageEntries  = 256
	batchEntries = 2048
	batchBytes   = 2 << 20
)

// A cursor reads the entries that are copied, in order.
type cursor struct {
	side *side
	page []abi.Entry
	// next is where the next page starts, unless the scan has ended.
	next  []byte
	ended bool
	read  api.CopyProgress
	// report, if set, is called before each page.
	report func(api.CopyProgress)
}

func (a *attempt) source(phase api.CopyPhase) *cursor {
	return &cursor{side: a.from, read: api.CopyProgress{Phase: phase}, report: a.Progress}
}

// peek returns nil at the end.
func (c *cursor) peek(ctx context.Context) (*abi.Entry, error) {
	for len(c.page) == 0 {
		if c.ended {
			return nil, nil
		}
		if c.report != nil {
			c.report(c.read)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		page, err := c.side.Scan(ctx, abi.Scan{Start: c.next, Limit: pageEntries})
		if err != nil {
			return nil, c.side.failed(err)
		}
		if c.ended = !page.More; page.More {
			c.next = append(slices.Clip(page.Entries[len(page.Entries)-1].Key), 0)
		}
		c.page = slices.DeleteFunc(page.Entries, func(e abi.Entry) bool {
			key := string(e.Key)
			return key == store.HeaderKey || key == store.KeptHeaderKey || key == store.ReceiptKey
		})
	}
	return &c.page[0], nil
}

func (c *cursor) advance() {
	c.read.Entries++
	c.read.Bytes += int64(len(c.page[0].Key) + len(c.page[0].Value))
	c.page = c.page[1:]
}

// compare reads both sides to their ends. It calls differs for each key that the
// destination lacks or has otherwise, and with a nil entry for each that the source lacks.
// The destination's cursor is past that key, so differs may write it.
func (a *attempt) compare(ctx context.Context, phase api.CopyPhase, differs func(key []byte, want *abi.Entry) error) error {
	source, destination := a.source(phase), &cursor{side: a.to}
	for {
		want, err := source.peek(ctx)
		if err != nil {
			return err
		}
		have, err := destination.peek(ctx)
		switch {
		case err != nil:
		case want == nil && have == nil:
			a.report.Entries, a.report.Bytes = source.read.Entries, source.read.Bytes
			return nil
		case want == nil || have != nil && bytes.Compare(have.Key, want.Key) < 0:
			err = differs(have.Key, nil)
			destination.advance()
		case have == nil || !bytes.Equal(have.Key, want.Key):
			err = differs(want.Key, want)
			source.advance()
		default:
			if !bytes.Equal(have.Value, want.Value) {
				err = differs(want.Key, want)
			}
			source.advance()
			destination.advance()
		}
		if err != nil {
			return err
		}
	}
}

func (a *attempt) copy(ctx context.Context) error {
	var batch abi.Txn
	size, room := 0, min(batchBytes, a.to.limits.MaxBatch-len(store.HeaderKey))
	flush := func() (err error) {
		if size > 0 {
			_, err = a.to.commit(ctx, batch)
		}
		batch, size = abi.Txn{}, 0
		return err
	}
	err := a.compare(ctx, api.CopyWriting, func(key []byte, want *abi.Entry) error {
		more := len(key)
		if want != nil {
			more += len(want.Value)
		}
		if size+more > room || len(batch.Puts)+len(batch.Deletes) == batchEntries {
			if err := flush(); err != nil {
				return err
			}
		}
		if size += more; want == nil {
			batch.Deletes = append(batch.Deletes, key)
			a.report.Removed++
		} else {
			batch.Puts = append(batch.Puts, abi.Put{Key: key, Value: want.Value})
			a.report.Written++
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// verify reopens the destination first, so that it reads what a host would find there.
func (a *attempt) verify(ctx context.Context) error {
	if _, err := a.to.Open(ctx); err != nil {
		return a.to.failed(err)
	}
	return a.compare(ctx, api.CopyVerifying, func(key []byte, _ *abi.Entry) error {
		return fmt.Errorf("the two sides differ at the key %.80q: a host has changed the source meanwhile, or a ledger is faulty", key)
	})
}
