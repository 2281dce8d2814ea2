package store

import (
	"context"
	"iter"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A Selection picks an index of a tenant's runs. It may yield more than was
// asked for, but never fewer.
type Selection struct {
	Tenant string
	// Subject, if set, narrows the runs to those that it admitted.
	Subject string
	State   api.State
	// PendingFor, with Subject, selects an agent's tracked runs that are not yet collected.
	PendingFor string
	// Before, if set, starts after the run with this id.
	Before string
}

// Heads yields the selected runs, newest first, leaving out damaged ones. An error ends it.
func (s *Store) Heads(ctx context.Context, sel Selection) iter.Seq2[*run.Head, error] {
	prefix := headPrefix(sel.Tenant)
	switch {
	case sel.PendingFor != "":
		prefix = s.pendingPrefix(sel.Tenant, sel.Subject, sel.PendingFor)
	case sel.State != "" && !sel.State.Final():
		prefix = activePrefix + sel.Tenant + "/"
	case sel.Subject != "":
		prefix = s.subjectPrefix("s", sel.Tenant, sel.Subject)
	}
	r := under(prefix)
	r.Reverse, r.Limit = true, 64
	if sel.Before != "" {
		r.End = []byte(prefix + sel.Before)
	}
	return func(yield func(*run.Head, error) bool) {
		for page, err := range s.scan(ctx, r) {
			if err == nil && prefix != headPrefix(sel.Tenant) {
				page, err = s.indexed(ctx, sel.Tenant, page)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range page {
				h := new(run.Head)
				err := s.decode(ctx, entry, h)
				if isDamage(err) || s.asideError(entry.Key) != nil {
					continue
				}
				if !yield(h, err) || err != nil {
					return
				}
			}
		}
	}
}

// indexed reads the heads that index entries point to.
func (s *Store) indexed(ctx context.Context, tenant string, index []abi.Entry) ([]abi.Entry, error) {
	keys := make([][]byte, len(index))
	for i, entry := range index {
		keys[i] = headKey(tenant, runOf(entry.Key))
	}
	return s.get(ctx, keys...)
}
