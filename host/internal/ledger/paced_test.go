package ledger

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/share"
)

func TestAFloodOfReadsWaitsOutsideThePlugin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reached atomic.Int64
		proceed := make(chan struct{})
		l := Pace(scripted(t, func() *abi.Reply {
			reached.Add(1)
			<-proceed
			return &abi.Reply{Get: new(abi.Page), Scan: new(abi.Page), Commit: new(abi.CommitResult)}
		}))
		var calls sync.WaitGroup
		succeeds := func(_ any, err error) {
			if err != nil {
				t.Error(err)
			}
		}
		read := func(ctx context.Context) {
			calls.Go(func() { succeeds(l.Get(ctx, nil)) })
			calls.Go(func() { succeeds(l.Scan(ctx, abi.Scan{Limit: 1})) })
		}
		for range 100 {
			read(share.For(t.Context(), "loud"))
		}
		synctest.Wait()
		flood := reached.Load()
		read(share.For(t.Context(), "quiet"))
		read(t.Context())
		calls.Go(func() { succeeds(l.Commit(t.Context(), nil)) })
		synctest.Wait()
		if others := reached.Load() - flood; flood >= readsAtOnce || others != 5 {
			t.Errorf("%d of the flood's 200 reads reached the plugin, and then %d of the 5 other calls", flood, others)
		}
		close(proceed)
		calls.Wait()
	})
}
