package transfer

import (
	"context"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// check finds all that stands in the way, before anything is written.
func (a *attempt) check(ctx context.Context) (err error) {
	if a.notice.Source, err = store.CheckHeader(ctx, a.FromRoot, a.from.header); err != nil {
		return Refuse("the source: %w", err)
	}
	if _, err := store.CheckHeader(ctx, a.ToRoot, a.from.header); err != nil {
		return Refuse("the destination's data_dir has a root key that does not open this store; move it away, or choose another data_dir")
	}
	if err := a.checkDestination(ctx); err != nil {
		return err
	}
	return a.checkSizes(ctx)
}

func (a *attempt) checkDestination(ctx context.Context) error {
	used, err := a.to.has(ctx, abi.Scan{})
	claim := a.to.notice
	claimed := claim != nil && !claim.Retired
	switch {
	case err != nil:
		return err
	case !a.to.limits.Durable:
		return Refuse("the destination is not durable, so the copy would be lost")
	case a.from.notice != nil && (!claimed || claim.Copy != a.from.notice.Copy):
		return Refuse("the source has been moved to another destination: %w", a.from.notice.Err())
	case claimed && claim.Source != a.notice.Source:
		return Refuse("the destination holds an unfinished copy of another store; finish that, or give an empty database or data_dir")
	case used && !claimed:
		return Refuse("the destination already holds data, as it does once any host or command has opened it; " +
			"give an empty database or data_dir, and start nothing on it before the copy")
	}
	return nil
}

// checkSizes has no way around an entry that is too long: a record's tag covers how it was cut into chunks.
func (a *attempt) checkSizes(ctx context.Context) error {
	from, to := a.from.limits, a.to.limits
	if from.MaxKey <= to.MaxKey && from.MaxValue <= to.MaxValue {
		return nil
	}
	key, value := 0, len(a.from.header)
	source := a.source(api.CopyMeasuring)
	for {
		e, err := source.peek(ctx)
		if err != nil {
			return err
		} else if e == nil {
			return fits(key, value, to)
		}
		key, value = max(key, len(e.Key)), max(value, len(e.Value))
		source.advance()
	}
}

func fits(key, value int, limits abi.LedgerInfo) error {
	switch {
	case key > limits.MaxKey:
		return Refuse("the source has a key of %d bytes, and the destination's max_key is %d; choose a ledger that takes it", key, limits.MaxKey)
	case value > limits.MaxValue:
		return Refuse("the source has a value of %d bytes, and the destination's max_value is %d; choose a ledger that takes it", value, limits.MaxValue)
	}
	return nil
}
