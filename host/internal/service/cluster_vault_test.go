package service

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

const tenantValue = "a-value-of-the-tenant"

var keyRef = api.SecretRef{Name: "key"}

func (h *simHost) value() string {
	return must(h.opts.Vault.Lookup(operator.Tenant, operator.Subject, keyRef.Name))[api.DefaultField]
}

func (h *simHost) set(ctx context.Context, value string) (api.Secret, error) {
	return h.SetSecret(ctx, operator, keyRef, api.SecretValue{Value: value})
}

func (f *fleet) wantValue(want string) {
	f.t.Helper()
	for i, h := range f.hosts {
		equal(f.t, fmt.Sprint("the value on host ", i), h.value(), want)
	}
}

func TestAChangeOfTheVaultIsInForceEverywhereOnceAcknowledged(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		ctx := t.Context()
		must(f.hosts[0].set(ctx, tenantValue))
		f.wantValue(tenantValue)
		must(f.hosts[1].set(ctx, "another-value"))
		f.wantValue("another-value")
		equal(t, "both, masked", f.hosts[2].opts.Secrets.MaskFor("acme", tenantValue+" another-value"), "[REDACTED] [REDACTED]")
		must(f.hosts[2].Rotate(ctx, operator, api.NewRotation{ID: "r"}))
		f.wantValue("another-value")
		equal(t, "a replay elsewhere", must(f.hosts[0].Rotate(ctx, operator, api.NewRotation{ID: "r"})).Replayed, true)
		must(f.hosts[0].DeleteSecret(ctx, operator, keyRef))
		f.wantValue("")

		must(f.hosts[0].set(ctx, tenantValue))
		must(f.hosts[1].Shred(ctx, operator, ""))
		f.wantValue("")
		_, err := f.hosts[2].set(ctx, tenantValue)
		equal(t, "a write after the shred", api.CodeOf(err), api.CodeVaultShredded)
		must(os.Stat(f.hosts[0].dir.Path(vault.ShredFile)))
	})
}

func TestAChangeOfTheVaultWaitsForASilentHostsEviction(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.hosts[0].ledger.SetAway(true)
		must(f.hosts[1].set(t.Context(), tenantValue))
		equal(t, "members once it is acknowledged", len(f.keysUnder("hm/")), 2)
	})
}

func TestAHostThatMissedASecretCatchesUpBeforeItAdmits(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		equal(t, "an eviction", f.hosts[1].store.Leave(f.firstHost()), nil)
		must(f.hosts[1].opts.Vault.Set(t.Context(), operator, keyRef, api.SecretValue{Value: tenantValue}))
		// The host learns of its eviction from the first, and has joined again by the second.
		for range 2 {
			_, err := f.on(0).begin(t.Context(), "task "+tenantValue)
			equal(t, "an admission before the next poll", api.CodeOf(err), api.CodeStorageFailed)
		}
		f.pass(simPoll)
		equal(t, "masks", f.head(f.mustBegin("task "+tenantValue).ID).Masked, 1)
	})
}

func TestARotationThatAnotherHostOvertakesStillEnds(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		ctx, other := t.Context(), f.hosts[1].opts.Vault
		var begun atomic.Bool
		f.disk.Observe = func(abi.Txn) { begun.Store(true) }
		f.disk.AfterRead = func([]abi.Entry) {
			if begun.Load() {
				f.disk.AfterRead = nil
				must(other.Rotate(ctx, operator, api.NewRotation{ID: "second"}))
				must(other.Set(ctx, operator, keyRef, api.SecretValue{Value: tenantValue}))
			}
		}
		equal(t, "its key", must(f.hosts[0].opts.Vault.Rotate(ctx, operator, api.NewRotation{ID: "first"})).Generation, 1)
	})
}

func TestARotationMovesASecretThatAnotherHostHasJustSet(t *testing.T) {
	for reads := range int32(6) {
		onFleet(t, func(t *testing.T, f *fleet) {
			ctx, other := t.Context(), f.hosts[1].opts.Vault
			must(f.hosts[0].set(ctx, tenantValue))
			synctest.Wait()
			var seen atomic.Int32
			f.disk.AfterRead = func([]abi.Entry) {
				if seen.Add(1) == reads+1 {
					must(other.Set(ctx, operator, api.SecretRef{Name: "late"}, api.SecretValue{Value: tenantValue}))
				}
			}
			rotation, err := f.hosts[0].opts.Vault.Rotate(ctx, operator, api.NewRotation{ID: "first"})
			equal(t, "the rotation", err, nil)
			equal(t, "secrets under the new key", rotation.Verified, 2)
		})
	}
}

func TestWritesAndRotationsOnAllHostsAtOnceLoseNothing(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		f.disk.Latency = time.Millisecond
		ctx, versions := t.Context(), make([]int, 3)
		var writing sync.WaitGroup
		for i, h := range f.hosts {
			writing.Go(func() { versions[i] = must(h.set(ctx, fmt.Sprint(tenantValue, i))).Version })
			writing.Go(func() { must(h.Rotate(ctx, operator, api.NewRotation{ID: fmt.Sprint(i)})) })
			writing.Go(func() {
				must(h.SetSecret(ctx, operator, api.SecretRef{Name: fmt.Sprint("own", i)}, api.SecretValue{Value: tenantValue}))
			})
		}
		writing.Wait()
		f.wantValue(fmt.Sprint(tenantValue, slices.Index(versions, 3)))
		f.kill(0)
		f.bringUp(0, nil)
		intact := slices.DeleteFunc(must(f.hosts[0].Secrets(ctx, operator)).Secrets, func(s api.Secret) bool { return s.Error != "" })
		equal(t, "secrets that a new host reads", len(intact), 4)
	})
}

// To call it a conflict would have the host write it a second time, over the other's.
func TestAWriteThatLostItsReplyAndWasOverwrittenIsUnknown(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		ctx := t.Context()
		must(f.hosts[0].set(ctx, tenantValue))
		synctest.Wait()
		f.disk.Inject(ledgertest.AwayAfter)
		_, err := f.hosts[0].opts.Vault.Set(ctx, operator, keyRef, api.SecretValue{Value: "the-second-value"})
		equal(t, "the write", api.CodeOf(err), api.CodeStorageFailed)
		must(f.hosts[1].opts.Vault.Set(ctx, operator, keyRef, api.SecretValue{Value: "the-third-value"}))
		f.hosts[0].ledger.SetAway(false)
		f.pass(3 * time.Second)
		f.wantValue("the-third-value")
	})
}

func TestTheRootKeyIsRotatedOnlyIfEveryHostHasTheNewOne(t *testing.T) {
	onFleet(t, func(t *testing.T, f *fleet) {
		must(f.hosts[1].store.Join(store.Member{Host: "behind", Lease: int64(time.Hour), Root: "another"}))
		admin := api.Caller{Tenant: "acme", Subject: "root", Role: api.RoleAdmin}
		_, err := f.hosts[0].Rotate(t.Context(), admin, api.NewRotation{ID: "r", Root: true})
		if err == nil || !strings.Contains(err.Error(), "host behind has another root key") {
			t.Errorf("the rotation gave %v", err)
		}
	})
}
