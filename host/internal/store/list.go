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
	// Pending, with Subject, selects the tracked runs that are not yet collected: Agent's, or else all, agent by agent.
	Pending bool
	Agent   string
	// Thread selects a thread's runs, and Parent a run's children.
	Thread, Parent string
	// Before, if set, starts after the run that has this [Selection.Position].
	Before string
}

// Position returns a run's place in the selection.
func (sel *Selection) Position(h *run.Head) string {
	if sel.Thread != "" {
		return ordered(h.Seq, h.ID)
	}
	return h.ID
}

// Heads yields the selected runs, newest first, leaving out damaged ones. An error ends it.
func (s *Store) Heads(ctx context.Context, sel Selection) iter.Seq2[*run.Head, error] {
	prefix, keyOf := headPrefix(sel.Tenant), func(id string) []byte { return headKey(sel.Tenant, id) }
	switch {
	case sel.Thread != "":
		prefix = turnPrefix(sel.Tenant, sel.Thread)
	case sel.Parent != "":
		prefix = childPrefix(sel.Tenant, sel.Parent)
	case sel.Pending:
		prefix = s.pendingPrefix(sel.Tenant, sel.Subject, sel.Agent)
	case sel.State != "" && !sel.State.Final():
		prefix = activePrefix + sel.Tenant + "/"
	case sel.Subject != "":
		prefix = s.subjectPrefix("s", sel.Tenant, sel.Subject)
	default:
		keyOf = nil
	}
	return func(yield func(*run.Head, error) bool) {
		if ok, err := s.maySelect(ctx, &sel); ok {
			newestFirst[run.Head](ctx, s, prefix, sel.Before, keyOf)(yield)
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// newestFirst yields the intact records under a prefix, backwards from a position
// or the end. If the prefix is an index's, keyOf gives the key of each id in it.
func newestFirst[T any, P record[T]](ctx context.Context, s *Store, prefix, before string, keyOf func(id string) []byte) iter.Seq2[*T, error] {
	r := under(prefix)
	r.Reverse, r.Limit = true, 64
	if before != "" {
		r.End = []byte(prefix + before)
	}
	return func(yield func(*T, error) bool) {
		for page, err := range s.scan(ctx, r) {
			if err == nil && keyOf != nil {
				page, err = s.indexed(ctx, page, keyOf)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range page {
				found := new(T)
				err := s.decode(ctx, entry, P(found))
				if isDamage(err) || s.asideError(entry.Key) != nil {
					continue
				}
				if !yield(found, err) || err != nil {
					return
				}
			}
		}
	}
}

// indexed reads the records that index entries point to.
func (s *Store) indexed(ctx context.Context, index []abi.Entry, keyOf func(id string) []byte) ([]abi.Entry, error) {
	keys := make([][]byte, len(index))
	for i, entry := range index {
		keys[i] = keyOf(idOf(entry.Key))
	}
	return s.get(ctx, keys...)
}
