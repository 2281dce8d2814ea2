package host_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestACopyToAnotherDirectoryTakesAllThatAHostNeeds(t *testing.T) {
	f := newFixture(t)
	c, ctx := f.open(), t.Context()
	run := f.wait(c, f.submit(c, "echo", "task").ID, api.Succeeded)
	ok(c.Seal(ctx, "helper", api.NewSeal{Reason: "done"}))(t)
	ok(c.Shred(ctx, api.NewShred{Reason: "gone"}))(t)
	identity := func() string { return request(f.host.Handler(), "GET /v1/runs", nil).Header().Get("Holdfast-Identity") }
	pinned := identity()

	from, to := f.cfg, f.cfg
	to.Ledger.Source = "journal"
	fails := func(from, to config.Config, want error, words string) {
		t.Helper()
		_, err := host.CopyLedger(ctx, from, to, host.CopyOptions{})
		same(t, "whether the error is "+want.Error(), errors.Is(err, want), true)
		refused(t, err, "", words)
	}
	fails(from, to, host.ErrLocked, "the source")
	f.close()
	fails(from, to, host.ErrCopyRefused, "another data_dir")
	to.DataDir = t.TempDir()
	fails(to, from, host.ErrCopyRefused, "no ledger")

	report := ok(host.CopyLedger(ctx, from, to, host.CopyOptions{}))(t)
	same(t, "the plugins", report.From+" "+report.To, "sqlite journal")
	for _, name := range []string{"seals.jsonl", "shreds.jsonl", "host.key"} {
		same(t, name, ok(os.ReadFile(filepath.Join(to.DataDir, name)))(t), ok(os.ReadFile(filepath.Join(from.DataDir, name)))(t))
	}
	refused(t, f.tryOpen(), "", "retired", `"journal"`, "ledger revive")

	f.cfg = to
	c = f.open()
	same(t, "the identity", identity(), pinned)
	same(t, "the key's run", f.submit(c, "echo", "task").ID, run.ID)
	later := f.submit(c, "echo", "later").ID
	f.close()
	same(t, "whether it was done already", ok(host.CopyLedger(ctx, from, to, host.CopyOptions{}))(t).AlreadyDone, true)
	f.wait(f.open(), later, api.Succeeded)

	same(t, "whether it was revived", ok(host.ReviveLedger(ctx, from, host.CopyOptions{}))(t), true)
	f.cfg = from
	same(t, "the key's run in the source", f.submit(f.open(), "echo", "task").ID, run.ID)
}
