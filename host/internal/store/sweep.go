package store

import (
	"context"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/run"
)

// A sweep finds its work with no help from admission. Heads, and the index of
// threads, lie in the order of their making, so it passes each once and
// remembers how far it came. What it must keep comes up again by a note of when
// to look or, for a run of a live thread, when that is deleted.

// sweepPage is the most that a [SweepBatch] holds.
const sweepPage = 32

// A Ref names a run or a thread.
type Ref struct{ Tenant, ID string }

// A SweepBatch is runs or threads that may be old enough to go.
type SweepBatch struct {
	Refs []Ref

	lane lane
	// done is committed once the batch is dealt with. Until then, every sweep finds it again.
	done draft
}

// Postpone has one come up again once the cutoff has passed the given time, in microseconds since 1970.
func (b *SweepBatch) Postpone(r Ref, until int64) {
	b.done.mark(b.lane.postponed + ordered(until, "/"+r.Tenant+"/"+r.ID))
}

// A lane is the key prefixes of one kind of thing that is swept.
type lane struct {
	// all is followed by a tenant, '/', and a position that sorts by age and ends in an id.
	all, swept, postponed string
	// young is the first position that is not older than the cutoff.
	young string
	// cutoff is in microseconds since 1970.
	cutoff int64
	visit  func(*SweepBatch) error
}

// SweepRuns calls visit with the runs that a sweep with this cutoff has to look at.
func (s *Store) SweepRuns(ctx context.Context, cutoff time.Time, visit func(*SweepBatch) error) error {
	l := lane{"r/", "ds/r/", "dw/r/", run.FirstID(cutoff), max(cutoff.UnixMicro(), 0), visit}
	if err := s.sweepReleased(ctx, l); err != nil {
		return err
	}
	return s.sweep(ctx, l)
}

// SweepThreads is [Store.SweepRuns] for the threads that are not deleted.
func (s *Store) SweepThreads(ctx context.Context, cutoff time.Time, visit func(*SweepBatch) error) error {
	at := max(cutoff.UnixMicro(), 0)
	return s.sweep(ctx, lane{"l/", "ds/t/", "dw/t/", ordered(at, ""), at, visit})
}

func (s *Store) sweep(ctx context.Context, l lane) error {
	due := abi.Scan{Start: []byte(l.postponed), End: []byte(l.postponed + ordered(l.cutoff, ""))}
	err := s.eachBatch(ctx, l, due, func(b *SweepBatch, page []abi.Entry) {
		for _, entry := range page {
			if parts := strings.Split(string(entry.Key[len(l.postponed):]), "/"); len(parts) == 3 {
				b.Refs = append(b.Refs, Ref{parts[1], parts[2]})
			}
			b.done.unmark(string(entry.Key))
		}
	})
	for tenants := under(l.all); err == nil; {
		var first *abi.Entry
		if first, err = s.first(ctx, tenants); first == nil {
			break
		}
		tenant, _, _ := strings.Cut(string(first.Key[len(l.all):]), "/")
		tenants.Start = under(l.all + tenant + "/").End
		err = s.sweepTenant(ctx, l, tenant)
	}
	return err
}

func (s *Store) sweepTenant(ctx context.Context, l lane, tenant string) error {
	var swept Swept
	prefix, key := l.all+tenant+"/", []byte(l.swept+tenant)
	// If the record is damaged, the sweep only has to begin again.
	if _, err := s.load(ctx, key, &swept); err != nil && !isDamage(err) {
		return err
	}
	if swept.Position >= l.young {
		return nil
	}
	unswept := abi.Scan{Start: []byte(prefix + swept.Position + "\x00"), End: []byte(prefix + l.young)}
	return s.eachBatch(ctx, l, unswept, func(b *SweepBatch, page []abi.Entry) {
		for _, entry := range page {
			// A child goes with its root.
			if h := new(run.Head); len(entry.Value) == 0 || s.decode(ctx, entry, h) != nil || h.Parent == "" {
				b.Refs = append(b.Refs, Ref{tenant, idOf(entry.Key)})
			}
		}
		b.done.put(key, &Swept{Position: string(page[len(page)-1].Key[len(prefix):])})
	})
}

// sweepReleased takes a deleted thread's younger runs too, since [Store.sweepTenant] may have passed them under a shorter period.
func (s *Store) sweepReleased(ctx context.Context, l lane) error {
	for threads, err := range s.scan(ctx, under(releasedPrefix)) {
		if err != nil {
			return err
		}
		done := draft{store: s}
		for _, mark := range threads {
			tenant, thread, _ := strings.Cut(string(mark.Key[len(releasedPrefix):]), "/")
			err := s.eachBatch(ctx, l, under(turnPrefix(tenant, thread)), func(b *SweepBatch, page []abi.Entry) {
				for _, entry := range page {
					b.Refs = append(b.Refs, Ref{tenant, idOf(entry.Key)})
				}
			})
			if err != nil {
				return err
			}
			done.unmark(string(mark.Key))
		}
		if _, err := done.commit(); err != nil {
			return err
		}
	}
	return nil
}

// eachBatch has fill make a batch of each page of a range, and has it visited.
func (s *Store) eachBatch(ctx context.Context, l lane, r abi.Scan, fill func(*SweepBatch, []abi.Entry)) error {
	r.Limit = sweepPage
	for page, err := range s.scan(ctx, r) {
		if err != nil {
			return err
		}
		b := &SweepBatch{lane: l, done: draft{store: s}}
		fill(b, page)
		if err = l.visit(b); err == nil && sizeOf(b.done.txn) > 0 {
			_, err = b.done.commit()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
