package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"iter"
	"strings"

	"github.com/holdfast/holdfast/host/internal/run"
)

// ThreadIDPrefix begins every thread's id, and no thread's name.
const ThreadIDPrefix = "thr_"

// ThreadID returns the id that a subject means by a thread's id or name. It is
// as long as a run's.
func (s *Store) ThreadID(tenant, subject, idOrName string) string {
	if strings.HasPrefix(idOrName, ThreadIDPrefix) {
		return idOrName
	}
	return ThreadIDPrefix + hex.EncodeToString(s.Digest("thread", tenant, subject, idOrName)[:12])
}

// Thread reads a thread, even a deleted one. It returns nil if the tenant never had it.
func (s *Store) Thread(ctx context.Context, tenant, id string) (*Thread, error) {
	if len(id) != run.IDLength {
		return nil, nil
	}
	if ok, err := s.mayAskFor(ctx, tenant, string(threadKey(tenant, "")), id); !ok {
		return nil, err
	}
	t := new(Thread)
	version, err := s.load(ctx, threadKey(tenant, id), t)
	if err != nil || version == 0 {
		return nil, err
	}
	t.Version = version
	return t, nil
}

// SaveThread stores a thread, if its record is still as it was read.
func (s *Store) SaveThread(t *Thread) error {
	d := draft{store: s}
	d.addThread(t)
	_, err := d.commit()
	return err
}

func (d *draft) addThread(t *Thread) {
	key := threadKey(t.Tenant, t.ID)
	d.check(key, t.Version)
	d.put(key, t)
	if t.Deleted && t.Runs > 0 {
		d.mark(releasedPrefix + t.Tenant + "/" + t.ID)
	}
	for _, subject := range []string{"", t.Subject} {
		if entry := d.store.threadsPrefix(t.Tenant, subject) + t.Position(); t.Deleted {
			d.unmark(entry)
		} else if t.Version == 0 {
			d.mark(entry)
		}
	}
}

// Position returns the thread's place in [Store.Threads].
func (t *Thread) Position() string { return ordered(t.CreatedAt, t.ID) }

// Threads yields a subject's threads, or the tenant's if that is empty, newest
// first. It starts after the position given, if any. An error ends it.
func (s *Store) Threads(ctx context.Context, tenant, subject, before string) iter.Seq2[*Thread, error] {
	return newestFirst[Thread](ctx, s, s.threadsPrefix(tenant, subject), before, func(id string) []byte { return threadKey(tenant, id) })
}

// OpenRuns returns the ids of a thread's unfinished runs, in order. One that is
// set aside will never end, and so is not among them.
func (s *Store) OpenRuns(ctx context.Context, t *Thread) (ids []string, err error) {
	for page, err := range s.scan(ctx, under(openPrefix(t.Tenant, t.ID))) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			if id := idOf(entry.Key); s.asideError(headKey(t.Tenant, id)) == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}

// Ahead returns the nearest unfinished run before one in its thread, or nil. It passes over damaged ones.
func (s *Store) Ahead(ctx context.Context, o *run.Origin) (*run.Head, error) {
	keyOf := func(id string) []byte { return headKey(o.Tenant, id) }
	for h, err := range newestFirst[run.Head](ctx, s, openPrefix(o.Tenant, o.Thread), ordered(o.Seq, ""), keyOf) {
		if err != nil || !h.State.Final() {
			return h, err
		}
	}
	return nil, nil
}

// Ended returns the span of a thread's runs up to its first that is unfinished, damaged or not.
func (s *Store) Ended(ctx context.Context, t *Thread) (run.Span, error) {
	span, prefix := run.Span{Thread: t.ID, Runs: t.Runs}, openPrefix(t.Tenant, t.ID)
	open, err := s.first(ctx, under(prefix))
	if open == nil {
		return span, err
	}
	var seq int
	if _, err := fmt.Sscanf(string(open.Key[len(prefix):]), "%16x", &seq); err != nil {
		return run.Span{}, errDamaged(open.Key, "has no place in its thread")
	}
	span.Runs = min(span.Runs, seq-1)
	return span, nil
}

// Past yields the runs of a span, in order. An error ends it: a history with a
// hole in it is never passed off as whole.
func (s *Store) Past(ctx context.Context, tenant string, span run.Span) iter.Seq2[run.State, error] {
	return func(yield func(run.State, error) bool) {
		prefix, next := turnPrefix(tenant, span.Thread), 1
		r := under(prefix)
		r.End = []byte(prefix + ordered(span.Runs+1, ""))
	scan:
		for page, err := range s.scan(ctx, r) {
			if err == nil {
				page, err = s.indexed(ctx, page, func(id string) []byte { return headKey(tenant, id) })
			}
			if err != nil {
				yield(run.State{}, err)
				return
			}
			for _, entry := range page {
				var state run.State
				err := s.decode(ctx, entry, &state.Head)
				if err == nil {
					if state.Thread != span.Thread || state.Seq != next || !state.State.Final() {
						break scan
					}
					state, err = s.replay(ctx, state.Head)
				}
				if !yield(state, err) || err != nil {
					return
				}
				next++
			}
		}
		if next <= span.Runs {
			yield(run.State{}, errDamaged(threadKey(tenant, span.Thread), fmt.Sprintf("lacks the end of its run %d", next)))
		}
	}
}
