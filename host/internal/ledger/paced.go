package ledger

import (
	"context"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/share"
)

// readsAtOnce keeps every instance of the plugin busy, and is the most that any call waits behind.
const readsAtOnce = 32

// Paced is a ledger whose reads queue by tenant. The plugin's instances go first
// come first served, so without it a flood of reads would stand before every
// commit, every other tenant's read, and the beats that keep a host's lease.
type Paced struct {
	*Ledger
	reads *share.Pool
}

// Pace returns the ledger with its reads paced.
func Pace(l *Ledger) Paced { return Paced{l, share.New(readsAtOnce)} }

// Get is [Ledger.Get], in its turn.
func (p Paced) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	tenant := share.Tenant(ctx)
	if err := p.reads.Wait(ctx, tenant, 1); err != nil {
		return nil, p.failed(abi.OpGet, err)
	}
	defer p.reads.Return(tenant, 1)
	return p.Ledger.Get(ctx, keys)
}

// Scan is [Ledger.Scan], in its turn.
func (p Paced) Scan(ctx context.Context, scan abi.Scan) (abi.Page, error) {
	tenant := share.Tenant(ctx)
	if err := p.reads.Wait(ctx, tenant, 1); err != nil {
		return abi.Page{}, p.failed(abi.OpScan, err)
	}
	defer p.reads.Return(tenant, 1)
	return p.Ledger.Scan(ctx, scan)
}
