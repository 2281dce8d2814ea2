package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A rig is a disk and a data directory, and the vault that is open on them.
type rig struct {
	t    *testing.T
	disk *ledgertest.Disk
	path string
	// fileFault, if set, is the fate of the write of a file after so many more.
	fileFault ledgertest.Fault
	spared    int
	files     int
	// root is nil for the key file.
	root   store.Root
	limits config.Limits

	*Vault
	ledger *ledgertest.Ledger
}

func (r *rig) Path(name string) string { return filepath.Join(r.path, name) }

func (r *rig) Replace(name string, contents []byte) error {
	fault := r.fileFault
	if r.files, r.spared = r.files+1, r.spared-1; r.spared != -1 {
		fault = ""
	}
	if fault != ledgertest.DieBefore && !r.ledger.Dead() {
		if err := os.WriteFile(r.Path(name), contents, 0o600); err != nil || fault == "" {
			return err
		}
	}
	r.ledger.Kill()
	return errors.New("injected fault")
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Setenv("HOLDFAST_KEY", "")
	t.Setenv("HOLDFAST_OLD_KEY", "")
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: ledgertest.New(), path: t.TempDir(), limits: config.Default().Limits}
		r.disk.Limits.MaxValue = 1024
		t.Cleanup(r.kill)
		r.restart()
		test(t, r)
	})
}

func (r *rig) kill() {
	if r.ledger != nil {
		r.ledger.Kill()
	}
	if r.Vault != nil {
		r.Store.Close(context.Background())
	}
	synctest.Wait()
}

func (r *rig) restart() {
	r.t.Helper()
	if err := r.tryRestart(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) tryRestart() (err error) {
	r.kill()
	r.ledger, r.Vault = r.disk.Connect(), nil
	opts := Options{Root: r.root, Dir: r, Masks: redact.NewSource(), Limits: r.limits, Logger: slog.New(slog.DiscardHandler)}
	opts.Store, err = store.Open(context.Background(), r.ledger, func(fresh bool) (store.Root, error) {
		if opts.Root != nil {
			return opts.Root, nil
		}
		ring := must(keyring.Find(r.path))
		opts.Root = ring
		return ring, ring.Use(r, fresh)
	}, opts.Logger)
	if err != nil {
		return err
	}
	if r.Vault, err = Open(context.Background(), opts); err != nil {
		opts.Store.Close(context.Background())
	}
	return err
}

func of(tenant string) api.Caller { return api.Caller{Tenant: tenant, Subject: "ops"} }

func (r *rig) set(tenant, subject, name, value string) {
	must(r.Set(r.t.Context(), of(tenant), api.SecretRef{Name: name, Subject: subject}, api.SecretValue{Value: value}))
}

func (r *rig) value(tenant, subject, name string) string {
	fields, err := r.Lookup(tenant, subject, name)
	if err != nil {
		return "error: " + string(api.CodeOf(err))
	}
	return fields[api.DefaultField]
}

// stock gives two tenants some secrets, one of them in chunks, and returns a check that they are all there.
func (r *rig) stock() (check func()) {
	want := map[[3]string]string{}
	for _, tenant := range []string{"acme", "other"} {
		for place, value := range map[[2]string]string{{"", "a"}: "first", {"ann", "a"}: "second", {"", "long"}: strings.Repeat("long ", 500)} {
			want[[3]string{tenant, place[0], place[1]}] = value + " of " + tenant
			r.set(tenant, place[0], place[1], value+" of "+tenant)
		}
		r.set(tenant, "", "gone", "a value that was deleted")
		must(r.Delete(r.t.Context(), of(tenant), api.SecretRef{Name: "gone"}))
		want[[3]string{tenant, "", "gone"}] = ""
	}
	return func() {
		r.t.Helper()
		for k, value := range want {
			same(r.t, fmt.Sprint(k), r.value(k[0], k[1], k[2]), value)
		}
	}
}

// keys lists those of the ledger that have a part.
func (r *rig) keys(part string) (keys []string) {
	for _, e := range must(r.disk.Connect().Scan(r.t.Context(), abi.Scan{Limit: 1000})).Entries {
		if strings.Contains(string(e.Key), part) {
			keys = append(keys, string(e.Key))
		}
	}
	return keys
}

// sweep cuts an operation before and after each of its commits and file writes, and then restarts.
func sweep(t *testing.T, story func(t *testing.T, r *rig, cut func(operation func()))) {
	var commits, files, cuts int
	withRig(t, func(t *testing.T, r *rig) {
		story(t, r, func(operation func()) {
			commits, files = -r.disk.Commits(), -r.files
			operation()
			commits, files = commits+r.disk.Commits(), files+r.files
		})
	})
	// How writes fall into batches differs from run to run, so the sweep goes on until it misses.
	for _, inFile := range []bool{false, true} {
		for n, missed := 0, 0; missed < 6; n++ {
			for _, fault := range []ledgertest.Fault{ledgertest.DieBefore, ledgertest.DieAfter} {
				withRig(t, func(t *testing.T, r *rig) {
					story(t, r, func(operation func()) {
						if inFile {
							r.fileFault, r.spared = fault, n
						} else {
							r.disk.InjectAfter(n, fault)
						}
						if operation(); r.ledger.Dead() {
							cuts++
						} else {
							missed++
						}
						r.fileFault = ""
						r.disk.Inject()
						r.restart()
					})
					if t.Failed() {
						t.Fatalf("%s write %d; of a file: %v", fault, n+1, inFile)
					}
				})
			}
		}
	}
	if t.Logf("%d commits, %d files, %d cuts", commits, files, cuts); cuts < commits+2*files {
		t.Error("that is too few cuts")
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func codeOf[T any](_ T, err error) api.Code { return api.CodeOf(err) }

func TestATenantsRotationCutAtAnyWriteResumes(t *testing.T) {
	sweep(t, func(t *testing.T, r *rig, cut func(func())) {
		check, rotation := r.stock(), api.NewRotation{ID: "first"}
		old := &tenant{name: "acme", plain: maps.Clone(r.tenant("acme").plain)}
		cut(func() { _, _ = r.Rotate(t.Context(), of("acme"), rotation) })
		check()
		same(t, "rotations left after a start", r.keys("vo/"), nil)
		receipt := must(r.Rotate(t.Context(), of("acme"), rotation))
		same(t, "the receipt", [2]int{receipt.Generation, receipt.Verified}, [2]int{2, 3})

		r.restart()
		check()
		receipt.Replayed = true
		same(t, "its replay", must(r.Rotate(t.Context(), of("acme"), rotation)), receipt)
		same(t, "the keys", len(r.tenant("acme").keys.Record.Keys), 1)
		for _, s := range must(r.Store.Secrets(t.Context(), "acme")) {
			s.Record.Generation = 1
			same(t, "what the old key reads", len(old.decrypt(s).values), 0)
		}
	})
}

func TestARootRotationCutAtAnyWriteResumes(t *testing.T) {
	sweep(t, func(t *testing.T, r *rig, cut func(func())) {
		check, rotation := r.stock(), api.NewRotation{ID: "first", Root: true}
		old, digest := must(keyring.Find(r.path)), r.Store.Digest("request")
		cut(func() { _, _ = r.Rotate(t.Context(), of("acme"), rotation) })
		check()
		same(t, "rotations left after a start", r.keys("vo/"), nil)
		same(t, "keys verified", must(r.Rotate(t.Context(), of("acme"), rotation)).Verified, 2)
		file := must(os.ReadFile(r.Path("host.key")))
		same(t, "the key file", [2]any{bytes.Count(file, []byte("\n")), bytes.Contains(file, []byte(old.Texts()[0]))}, [2]any{1, false})

		r.restart()
		check()
		same(t, "a digest", r.Store.Digest("request"), digest)
		same(t, "a replay", must(r.Rotate(t.Context(), of("other"), rotation)).Replayed, true)
		same(t, "the key file after it", must(os.ReadFile(r.Path("host.key"))), file)
		for _, keys := range must(r.Store.AllTenantKeys(t.Context())) {
			same(t, "the old key", codeOf(unwrapKeys(t.Context(), old, keys.Tenant, keys.Record)), api.CodeKeysUnavailable)
		}
	})
}

func TestRotationsAndWritesAtOnceLoseNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var all sync.WaitGroup
		for i := range 40 {
			tenant := fmt.Sprint("t", i/2)
			all.Go(func() { r.set(tenant, "", fmt.Sprint("s", i), fmt.Sprint("value ", i)) })
			all.Go(func() { must(r.Rotate(t.Context(), of(tenant), api.NewRotation{ID: fmt.Sprint(i), Root: i%4 == 0})) })
		}
		all.Wait()
		r.restart()
		for i := range 40 {
			same(t, "a value", r.value(fmt.Sprint("t", i/2), "", fmt.Sprint("s", i)), fmt.Sprint("value ", i))
		}
	})
}

func TestARootKeyFromTheEnvironmentIsRotatedWithTheOperatorsHelp(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		check, rotation := r.stock(), api.NewRotation{ID: "id", Root: true}
		old := string(must(os.ReadFile(r.Path("host.key"))))
		t.Setenv("HOLDFAST_KEY", old)
		r.restart()
		same(t, "with no new key", codeOf(r.Rotate(t.Context(), of("acme"), rotation)), api.CodeWrongState)
		t.Setenv("HOLDFAST_OLD_KEY", old)
		r.restart()
		same(t, "with the old one as the new", codeOf(r.Rotate(t.Context(), of("acme"), rotation)), api.CodeWrongState)
		t.Setenv("HOLDFAST_OLD_KEY", "")
		t.Setenv("HOLDFAST_KEY", strings.Repeat("A", 43)+"=")
		same(t, "a start with only the new", r.tryRestart() != nil, true)
		t.Setenv("HOLDFAST_OLD_KEY", old)
		r.restart()
		same(t, "the advice", strings.Contains(must(r.Rotate(t.Context(), of("acme"), rotation)).Advice, "HOLDFAST_OLD_KEY"), true)
		t.Setenv("HOLDFAST_OLD_KEY", "")
		r.restart()
		check()
	})
}

// A fickle key service wraps to something that it cannot unwrap, or does not answer.
type fickle struct {
	store.Root
	garbles, down bool
}

func (f *fickle) Wrap(ctx context.Context, plain, bound []byte) ([]byte, error) {
	if f.garbles {
		plain[0]++
	}
	return f.Root.Wrap(ctx, plain, bound)
}

func (f *fickle) Unwrap(ctx context.Context, wrapped, bound []byte) ([]byte, error) {
	if f.down && bytes.Contains(bound, []byte("tenant")) {
		return nil, errors.New("down")
	}
	return f.Root.Unwrap(ctx, wrapped, bound)
}

func TestAFaultyKeyServiceCostsNoKey(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		service := &fickle{Root: r.Root}
		r.root = service
		r.restart()
		rotation := api.NewRotation{ID: "id", Root: true}
		service.garbles = true
		same(t, "with no tenant", codeOf(r.Rotate(t.Context(), of("acme"), rotation)), api.CodeKeysUnavailable)
		service.garbles = false
		check := r.stock()
		service.garbles = true
		same(t, "with some", codeOf(r.Rotate(t.Context(), of("acme"), rotation)), api.CodeKeysUnavailable)
		r.restart()
		check()
		service.garbles, service.down = false, true
		same(t, "a start while it is down", api.CodeOf(r.tryRestart()), api.CodeKeysUnavailable)
		service.down = false
		r.restart()
		same(t, "the start has finished it", must(r.Rotate(t.Context(), of("acme"), rotation)).Replayed, true)
	})
}

// Each move is written with a valid record tag and under one key for all, so that only the cipher can refuse it.
func TestCiphertextDecryptsNowhereElse(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.set("acme", "", "name", "the only value")
		source, key := must(r.Store.Secrets(t.Context(), "acme"))[0], r.tenant("acme").plain[1]
		type moved = store.Stored[store.Secret]
		for where, move := range map[string]func(*tenant, *moved){
			"nowhere":    func(*tenant, *moved) {},
			"tenant":     func(to *tenant, _ *moved) { to.name = "other" },
			"subject":    func(_ *tenant, s *moved) { s.Place = r.Store.SecretPlace("ann", "name") },
			"name":       func(_ *tenant, s *moved) { s.Place = r.Store.SecretPlace("", "other") },
			"version":    func(_ *tenant, s *moved) { s.Record.Version++ },
			"generation": func(_ *tenant, s *moved) { s.Record.Generation++ },
			"field": func(_ *tenant, s *moved) {
				s.Record.Fields = []store.SealedField{{Name: "other", Ciphertext: s.Record.Fields[0].Ciphertext}}
			},
		} {
			to, s := &tenant{name: "acme", plain: map[int][]byte{1: key, 2: key}}, source
			move(to, &s)
			same(t, "moved to another "+where, to.decrypt(s).Err == nil, where == "nowhere")
		}
		keys := r.tenant("acme").keys.Record
		same(t, "a tenant's key, moved", codeOf(unwrapKeys(t.Context(), r.Root, "other", keys)), api.CodeKeysUnavailable)
	})
}

func TestAValueThatFailsToDecryptIsAnErrorAndNoAbsence(t *testing.T) {
	damages := map[string]func(*rig, store.Stored[store.Secret]){
		"its ciphertext": func(r *rig, s store.Stored[store.Secret]) {
			s.Record.Fields[0].Ciphertext[0]++
			same(r.t, "the write", r.Store.SaveVault(r.t.Context(), store.VaultWrite{Tenant: "acme", Secret: &s}), nil)
		},
		"its record": func(r *rig, s store.Stored[store.Secret]) {
			must(r.ledger.Commit(r.t.Context(), []abi.Txn{{Puts: []abi.Put{{Key: []byte("vs/acme/" + s.Place), Value: []byte("junk")}}}}))
		},
	}
	for _, damage := range damages {
		withRig(t, func(t *testing.T, r *rig) {
			r.set("acme", "", "a", "the tenant's")
			r.set("acme", "ann", "a", "ann's own")
			damage(r, must(r.Store.Secrets(t.Context(), "acme"))[1])
			r.restart()
			same(t, "ann's", r.value("acme", "ann", "a"), "error: record_damaged")
			same(t, "another's", r.value("acme", "bob", "a"), "the tenant's")
			same(t, "her list", r.List("acme", "ann").Secrets[0].Error != "", true)
			same(t, "a rotation", codeOf(r.Rotate(t.Context(), of("acme"), api.NewRotation{ID: "id"})), api.CodeRecordDamaged)
			same(t, "the keys that it left", len(r.tenant("acme").plain), 2)
			ifAbsent := api.SecretRef{Name: "a", Subject: "ann", IfVersion: new(0)}
			same(t, "a write if it has no value", codeOf(r.Set(t.Context(), of("acme"), ifAbsent, api.SecretValue{Value: "new"})) != "", true)
			r.set("acme", "ann", "a", "set again")
			same(t, "the rotation after that", must(r.Rotate(t.Context(), of("acme"), api.NewRotation{ID: "id"})).Verified, 2)
		})
	}
	withRig(t, func(t *testing.T, r *rig) {
		r.set("acme", "", "a", "a value")
		must(r.ledger.Commit(t.Context(), []abi.Txn{{Deletes: [][]byte{[]byte("vk/acme")}}}))
		r.restart()
		same(t, "with its key gone", r.value("acme", "", "a"), "error: record_damaged")
	})
}

func TestATenantWhoseKeyIsDamagedCanSetItsSecretsAgain(t *testing.T) {
	for _, rotation := range []*store.Rotation{nil, {ID: "cut", Generation: 2}} {
		withRig(t, func(t *testing.T, r *rig) {
			r.set("acme", "", "a", "a value")
			r.set("other", "", "a", "another")
			same(t, "a rotation's intent", r.Store.SaveVault(t.Context(), store.VaultWrite{Tenant: "acme", Rotation: rotation}), nil)
			must(r.ledger.Commit(t.Context(), []abi.Txn{{Puts: []abi.Put{{Key: []byte("vk/acme"), Value: []byte("junk")}}}}))
			r.restart()
			same(t, "with its key damaged", r.value("acme", "", "a"), "error: record_damaged")
			r.set("acme", "", "b", "a new value")
			same(t, "the old one, under the new key", r.value("acme", "", "a"), "error: record_damaged")
			r.set("acme", "", "a", "set again")
			same(t, "the root key's rotation", must(r.Rotate(t.Context(), of("other"), api.NewRotation{ID: "id", Root: true})).Verified, 2)
			same(t, "the tenant's", must(r.Rotate(t.Context(), of("acme"), api.NewRotation{ID: "cut"})).Verified, 2)
			r.restart()
			same(t, "once it is set again", r.value("acme", "", "a"), "set again")
		})
	}
}

func TestARestoreIsToldOfSecretsThatItCannotKeep(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.set("acme", "", "a", "a value")
		r.set("other", "", "a", "another")
		must(r.ledger.Commit(t.Context(), []abi.Txn{{Puts: []abi.Put{{Key: []byte("vk/acme"), Value: []byte("junk")}}}}))
		later, err := ReadLater(t.Context(), r.Store, r.Root)
		same(t, "the secrets that were read", len(later["acme"].secrets)+len(later["other"].secrets), 1)
		same(t, "whether the rest are named", strings.Contains(fmt.Sprint(err), `"a" of tenant "acme"`), true)
	})
}

func TestVersionsAndTombstones(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		at := func(version int) api.SecretRef { return api.SecretRef{Name: "a", IfVersion: &version} }
		ctx, by, long := t.Context(), of("acme"), api.SecretValue{Value: strings.Repeat("é", 2000) + "tail"}
		same(t, "deleting none", codeOf(r.Delete(ctx, by, api.SecretRef{Name: "a"})), api.CodeSecretNotFound)
		same(t, "replacing none", codeOf(r.Set(ctx, by, at(1), long)), api.CodeVersionConflict)
		same(t, "the first", must(r.Set(ctx, by, at(0), long)).Fields, []api.SecretField{{Name: "value", Last4: "tail"}})
		same(t, "the first again", codeOf(r.Set(ctx, by, at(0), long)), api.CodeVersionConflict)
		same(t, "a short one", must(r.Set(ctx, by, at(1), api.SecretValue{Value: "fifteen letters"})).Fields, []api.SecretField{{Name: "value"}})
		same(t, "the chunks of the first", r.keys("c/vs/"), nil)
		same(t, "deleting the first", codeOf(r.Delete(ctx, by, at(1))), api.CodeVersionConflict)
		deleted := must(r.Delete(ctx, by, at(2)))
		same(t, "deleting again", must(r.Delete(ctx, by, api.SecretRef{Name: "a"})), deleted)
		same(t, "withdrawn values", r.Masks.MaskFor("acme", "fifteen letters "+long.Value), "[REDACTED] [REDACTED]")
		r.restart()
		third, now := must(r.Set(ctx, by, at(0), long)), deleted.UpdatedAt
		same(t, "the third", third.Version, 3)
		same(t, "its tombstones", third.Tombstones, []api.Tombstone{{Version: 1, By: "ops", At: now}, {Version: 2, Deleted: true, By: "ops", At: now}})
	})
}

func TestBadSecretsAreRefusedAndNotQuoted(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const value = "hunter2-hunter2"
		r.limits.Vault, r.limits.SecretNames = 100, 2
		r.restart()
		r.set("acme", "", "known", "a-known-secret")
		for _, c := range []struct {
			ref   api.SecretRef
			value api.SecretValue
			code  api.Code
		}{
			{api.SecretRef{Name: "a"}, api.SecretValue{}, api.CodeInvalidRequest},
			{api.SecretRef{Name: "a"}, api.SecretValue{Value: value, Fields: map[string]string{"f": value}}, api.CodeInvalidRequest},
			{api.SecretRef{Name: "a"}, api.SecretValue{Value: value + "\xff"}, api.CodeInvalidRequest},
			{api.SecretRef{Name: value + "!"}, api.SecretValue{Value: "v"}, api.CodeInvalidRequest},
			{api.SecretRef{Name: value}, api.SecretValue{Value: value}, api.CodeInvalidRequest},
			{api.SecretRef{Name: "a", Subject: "a-known-secret"}, api.SecretValue{Value: value}, api.CodeInvalidRequest},
			{api.SecretRef{Name: "a"}, api.SecretValue{Fields: map[string]string{value: value}}, api.CodeInvalidRequest},
			{api.SecretRef{Name: "a"}, api.SecretValue{Value: strings.Repeat(value, 2000)}, api.CodeTooLarge},
			{api.SecretRef{Name: "a"}, api.SecretValue{Value: strings.Repeat(value, 6)}, api.CodeTooLarge},
		} {
			if _, err := r.Set(t.Context(), of("acme"), c.ref, c.value); api.CodeOf(err) != c.code || strings.Contains(err.Error(), value) {
				t.Errorf("%.80v gave %v", c, err)
			}
		}
		r.set("acme", "", "second", value)
		same(t, "a third name", codeOf(r.Set(t.Context(), of("acme"), api.SecretRef{Name: "third"}, api.SecretValue{Value: "v"})), api.CodeTooLarge)
		for i := range 100 {
			r.set("acme", "", "second", fmt.Sprint(value, i))
		}
		same(t, "what is kept of old versions", [2]int{len(r.tenant("acme").retired), len(r.List("acme", "").Secrets[1].Tombstones)}, [2]int{5, 16})
	})
}

func TestAShredHoldsThroughAnyCutAndAnOldLedger(t *testing.T) {
	sweep(t, func(t *testing.T, r *rig, cut func(func())) {
		r.stock()
		before := r.disk.Copy()
		var err error
		cut(func() {
			err = r.Shred(t.Context(), of("acme"), "left")
			same(t, "at once, whatever became of the writes", r.value("acme", "ann", "a"), "")
		})
		if err != nil && r.List("acme", "").Shred == nil {
			same(t, "once more", r.Shred(t.Context(), of("acme"), "left"), nil)
		}
		for _, putBack := range []func(){func() {}, func() { r.disk = before }, func() { _ = os.Remove(r.Path(ShredFile)) }, func() { r.disk = before.Copy() }} {
			putBack()
			r.restart()
			same(t, "the ledger's keys", r.keys("/acme"), []string{"vx/acme"})
			same(t, "the values", [2]string{r.value("acme", "", "a"), r.value("other", "", "a")}, [2]string{"", "first of other"})
			same(t, "a write", codeOf(r.Set(t.Context(), of("acme"), api.SecretRef{Name: "a"}, api.SecretValue{Value: "v"})), api.CodeVaultShredded)
			same(t, "a rotation", codeOf(r.Rotate(t.Context(), of("acme"), api.NewRotation{ID: "id"})), api.CodeVaultShredded)
		}
		same(t, "a second shred", r.Shred(t.Context(), of("acme"), "again"), nil)
		same(t, "the reason", r.List("acme", "").Shred.Reason, "left")
	})
}

func TestADamagedShredFileStopsTheStart(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		same(t, "the shred", r.Shred(t.Context(), of("acme"), ""), nil)
		line := must(os.ReadFile(r.Path(ShredFile)))
		for _, second := range [][]byte{line, line[:20], bytes.Replace(line, []byte("acme"), []byte("a b"), 1)} {
			same(t, "the write", os.WriteFile(r.Path(ShredFile), append(bytes.Clone(line), second...), 0o600), nil)
			if err := r.tryRestart(); err == nil || !strings.Contains(err.Error(), ShredFile+":2") {
				t.Errorf("%q gave %v", second, err)
			}
		}
	})
}
