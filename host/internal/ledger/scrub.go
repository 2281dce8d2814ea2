package ledger

import "context"

// Scrub drops the copies of deleted entries that SQLite keeps. What a plugin
// keeps in its own files is its own affair.
func (l *Ledger) Scrub(ctx context.Context) error {
	// In turn with the commits, so that none spends its plugin's time waiting.
	if err := l.committing.Acquire(ctx, 1); err != nil {
		return l.failed("scrub", err)
	}
	defer l.committing.Release(1)
	if err := l.enter(ctx, 1); err != nil {
		return l.failed("scrub", err)
	}
	defer l.gate.Release(1)
	if l.storage.db == nil {
		return nil
	}
	if err := l.storage.db.Scrub(l.life); err != nil {
		return l.failed("scrub", err)
	}
	return nil
}
