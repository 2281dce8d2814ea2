package host_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

var backer = api.Caller{Tenant: "acme", Subject: "root", Role: api.RoleAdmin}

func (f *fixture) backup() []byte {
	f.t.Helper()
	stream := ok(f.host.As(backer).Backup(f.t.Context()))(f.t)
	defer stream.Close()
	return ok(io.ReadAll(stream))(f.t)
}

func (f *fixture) tryRestore(file []byte) (api.Restore, error) {
	f.close()
	return host.Restore(f.t.Context(), f.cfg, host.RestoreOptions{Logger: f.opts.Logger, Keys: f.opts.Keys}, bytes.NewReader(file))
}

func (f *fixture) restore(file []byte) api.Restore {
	f.t.Helper()
	return ok(f.tryRestore(file))(f.t)
}

// contents has a digest of each file in the data directory.
func (f *fixture) contents() map[string][32]byte {
	sums := map[string][32]byte{}
	must(f.t, fs.WalkDir(os.DirFS(f.cfg.DataDir), ".", func(path string, entry fs.DirEntry, err error) error {
		if sums[path] = [32]byte{}; err == nil && !entry.IsDir() {
			sums[path] = sha256.Sum256([]byte(f.read(path)))
		}
		return err
	}))
	return sums
}

func (f *fixture) setSecret(c *host.Client, name, value string) {
	f.t.Helper()
	ok(c.SetSecret(f.t.Context(), api.SecretRef{Name: name}, api.SecretValue{Value: value}))(f.t)
}

func TestABackupTakenUnderLoadHasAllThatWasAcknowledged(t *testing.T) {
	for _, plugin := range []string{"sqlite", "journal"} {
		t.Run(plugin, func(t *testing.T) {
			f := newFixture(t)
			f.cfg.Ledger.Source = plugin
			c := f.open()
			// The first runs are listed, with their keys for output, and more keep coming.
			first := make(chan api.Run, 20)
			ctx, stop := context.WithCancel(t.Context())
			var load sync.WaitGroup
			for worker := range 4 {
				load.Go(func() {
					for i := 0; ctx.Err() == nil; i++ {
						key := fmt.Sprint(worker, "-", i)
						run, err := c.Submit(t.Context(), api.Submission{Key: key, Agent: "echo", Task: key, ConfirmWrites: true})
						if err != nil {
							t.Error(err)
						}
						if i < cap(first)/4 {
							first <- api.Run{ID: run.ID, Output: key}
						}
					}
				})
			}
			var before []api.Run
			for range cap(first) {
				before = append(before, <-first)
			}
			stream := ok(f.host.As(backer).Backup(t.Context()))(t)
			// A backup that nobody reads holds up no admission.
			late := f.finish(c, "echo", "late", api.Succeeded)
			file := ok(io.ReadAll(stream))(t)
			must(t, stream.Close())
			stop()
			load.Wait()
			identity := request(c.Handler(), "GET /v1/agents", nil).Header().Get("Holdfast-Identity")

			report := f.restore(file)
			same(t, "the size", report.Backup.Bytes, int64(len(file)))
			same(t, "what could not be read", report.Unread, "")
			c = f.open()
			for _, run := range before {
				again := f.submit(c, "echo", run.Output)
				same(t, "the key's run", again.ID, run.ID)
			}
			for _, run := range ok(c.List(t.Context(), api.Filter{Limit: 500}))(t).Runs {
				f.wait(c, run.ID, api.Succeeded)
			}
			_, err := c.Get(t.Context(), late.ID)
			refused(t, err, api.CodeRunNotFound)
			mentions(t, request(c.Handler(), "GET /v1/agents", nil, "Holdfast-Identity: "+identity).Body.String(), "environment_changed")

			// The ledger that was replaced is whole, and lacks only the key.
			key := f.read("host.key")
			f.cfg.DataDir = report.Replaced
			f.write("host.key", key)
			f.wait(f.open(), late.ID, api.Succeeded)
		})
	}
}

func TestAnOldBackupBringsBackNoSealedAgentAndNoShreddedVault(t *testing.T) {
	for name, lose := range map[string]func(f *fixture){
		"nothing is lost":        func(*fixture) {},
		"only the files know":    func(f *fixture) { f.write("ledger.db", strings.Repeat("damage", 1000)) },
		"only the ledger knows":  func(f *fixture) { f.remove("seals.jsonl"); f.remove("shreds.jsonl") },
		"only a new backup does": nil,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.opts = host.Options{Standby: true, Keys: keyService(1)}
			c := f.open()
			f.setSecret(c, "card", "a value of the vault")
			queued := f.submit(c, "helper", "charge")
			file := f.backup()
			f.seal(c, "helper")
			ok(c.Shred(t.Context(), api.NewShred{Reason: "left"}))(t)
			if lose == nil {
				file, f.cfg.DataDir = f.backup(), filepath.Join(t.TempDir(), "new")
			} else {
				f.close()
				lose(f)
			}

			report := f.restore(file)
			same(t, "the seals, shreds and unknown runs", []int{report.Seals, report.Shreds, len(report.Unknown)}, []int{1, 1, 0})
			same(t, "whether the old ledger was unreadable", report.Unread != "", name == "only the files know")
			mentions(t, f.read("seals.jsonl")+f.read("shreds.jsonl"), `"helper"`, `"left"`)
			// The restored ledger has them too.
			f.remove("seals.jsonl")
			f.remove("shreds.jsonl")
			f.opts.Standby = false
			c = f.open()
			f.wantSealed(c, "helper")
			f.wait(c, queued.ID, api.Cancelled)
			_, err := c.SetSecret(t.Context(), api.SecretRef{Name: "card"}, api.SecretValue{Value: "another value"})
			refused(t, err, api.CodeVaultShredded)
			same(t, "the secrets and model calls", len(ok(c.Secrets(t.Context()))(t).Secrets)+len(f.got(modelPath)), 0)
		})
	}
}

func TestARestoreBringsBackNoWithdrawnSecret(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	for _, name := range []string{"kept", "deleted", "replaced"} {
		f.setSecret(c, name, "the first value of "+name)
	}
	file := f.backup()
	ok(c.DeleteSecret(t.Context(), api.SecretRef{Name: "deleted"}))(t)
	f.setSecret(c, "replaced", "the second value, 0002")
	f.setSecret(c, "added", "a value that is new, 0003")
	ok(c.Rotate(t.Context(), api.NewRotation{ID: "since"}))(t)
	want := ok(c.Secrets(t.Context()))(t)

	report := f.restore(file)
	same(t, "the report", []any{report.VaultKept, report.Secrets}, []any{true, 3})
	same(t, "the vault", ok(f.open().Secrets(t.Context()))(t), want)
}

func TestRestoredRunsThatWriteWaitForAnOperator(t *testing.T) {
	f := newFixture(t)
	f.cfg.Agents["reader"] = config.Agent{Provider: "model"}
	f.cfg.Agents["aide"] = config.Agent{Provider: "model", Tools: []string{"charge"}}
	f.agent("helper", func(a *config.Agent) { a.Delegates = []string{"aide"} })
	f.script("whole", []call{delegate("aide", "charge it")})
	c := f.open()
	releaseTool := f.hold(toolPath)
	root := f.submit(c, "helper", "whole")
	<-f.arrived
	releaseModel := f.hold(modelPath)
	reader, writer := f.submit(c, "reader", "hello"), f.submit(c, "helper", "charge")
	<-f.arrived
	<-f.arrived
	file := f.backup()
	releaseTool()
	releaseModel()
	f.wait(c, root.ID, api.Succeeded)
	f.wait(c, writer.ID, api.Succeeded)

	report := f.restore(file)
	same(t, "the unknown runs", report.Unknown, []api.RestoredRun{{Tenant: "acme", ID: root.ID, Agent: "helper"}, {Tenant: "acme", ID: writer.ID, Agent: "helper"}})
	c = f.open()
	f.wait(c, reader.ID, api.Succeeded)
	f.wait(c, writer.ID, api.Unknown)
	same(t, "the output", ok(c.Resolve(t.Context(), writer.ID, api.Resolution{Decision: api.DecideResult, Output: "done"}))(t).Output, "done")

	effects := f.wait(c, root.ID, api.Unknown).UnknownEffects
	same(t, "the effects", len(effects), 3)
	ok(c.Resolve(t.Context(), root.ID, api.Resolution{Effect: effects[0].Key, Attempt: 1, Decision: api.DecideRetry}))(t)
	same(t, "what is left", f.wait(c, root.ID, api.Unknown).UnknownEffects, effects[2:])
	ok(c.Resolve(t.Context(), root.ID, api.Resolution{Effect: effects[2].Key, Attempt: 1, Decision: api.DecideResult, Output: "found in the books"}))(t)
	mentions(t, f.wait(c, root.ID, api.Succeeded).Output, "found in the books")
	same(t, "the tool's calls", len(f.got(toolPath)), 2)
}

func TestAThreadRemembersTheResultGivenToARunThatWasQueuedAtTheBackup(t *testing.T) {
	f := newFixture(t)
	f.opts.Standby = true
	queued := f.follow(f.open(), "t", "book the room")[0]
	f.restore(f.backup())
	f.opts.Standby = false
	c := f.open()
	ok(c.Resolve(t.Context(), queued, api.Resolution{Decision: api.DecideResult, Output: "room 12 is booked"}))(t)
	f.wait(c, f.follow(c, "t", "next")[0], api.Succeeded)
	mentions(t, strings.Join(f.got(modelPath), ""), "book the room", "room 12 is booked")
}

func TestARestoredRunGivesTheMeterNoKeyAgain(t *testing.T) {
	f := newFixture(t)
	f.opts = host.Options{Standby: true, Usage: &prepaid{balance: map[string]int64{"acme": 9 * estimate}, held: map[string]int64{}, ended: map[string]bool{}}}
	queued := f.submit(f.open(), "echo", "hello")
	file := f.backup()
	f.opts.Standby = false
	f.wait(f.open(), queued.ID, api.Succeeded)
	f.restore(file)
	f.wait(f.open(), queued.ID, api.Succeeded)
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.opts.Keys = keyService(2)
	f.open()
	otherKey := f.backup()
	f.opts.Keys, f.cfg.DataDir = keyService(1), t.TempDir()
	f.seal(f.open(), "echo")
	otherStore := f.backup()
	f.cfg.DataDir = t.TempDir()
	f.seal(f.open(), "helper")
	good := f.backup()
	_, err := host.Restore(t.Context(), f.cfg, host.RestoreOptions{}, bytes.NewReader(good))
	same(t, "whether a host in the way stops it", errors.Is(err, host.ErrLocked), true)
	f.close()
	before := f.contents()

	// edit mends the checksum, as anyone can.
	edit := func(from, to string) []byte {
		file := bytes.Replace(good[:len(good)-sha256.Size], []byte(from), []byte(to), 1)
		sum := sha256.Sum256(file)
		return append(file, sum[:]...)
	}
	flipped := slices.Clone(good)
	flipped[len(good)/2] ^= 1
	for _, bad := range []struct {
		file []byte
		want string
	}{
		{[]byte(f.read("ledger.db")), "not a Holdfast backup"},
		{good[:len(good)-1], "cut short"},
		{append(slices.Clone(good), 0), "damaged"},
		{flipped, "damaged"},
		{edit(`"agent":"helper"`, `"agent":"helpex"`), "altered"},
		{edit(`"seals.jsonl"`, `"../host.key"`), "altered"},
		{edit("backup 1", "backup 2"), "upgrade"},
		{edit(`"ledger":"sqlite"`, `"ledger":"journal"`), "ledger.plugin"},
		{otherKey, "another root key"},
		{otherStore, "another store"},
	} {
		_, err := f.tryRestore(bad.file)
		refused(t, err, "", "nothing was restored", bad.want)
		same(t, "the directory, after "+bad.want, f.contents(), before)
	}
	f.opts.Keys = keyService(2)
	_, err = f.tryRestore(otherKey)
	refused(t, err, "", "does not open the ledger that it would replace")
	same(t, "the directory, with only the backup's key", f.contents(), before)
}

func TestAStartFinishesARestoreThatHadTakenEffect(t *testing.T) {
	f := newFixture(t)
	first := f.finish(f.open(), "echo", "first", api.Succeeded)
	f.close()
	must(t, os.Mkdir(filepath.Join(f.cfg.DataDir, "restore.placing"), 0o700))
	f.write("restore.placing/ledger.db", f.read("ledger.db"))
	f.remove("ledger.db")
	f.wait(f.open(), first.ID, api.Succeeded)
}

func TestOnlyAnAdminGetsABackupAndOnlyWhole(t *testing.T) {
	f := newFixture(t)
	f.open()
	same(t, "an operator's status", request(f.host.Handler(), "POST /v1/backup", nil).Code, http.StatusForbidden)
	reply := request(f.host.As(backer).Handler(), "POST /v1/backup", nil)
	same(t, "the length", reply.Header().Get("Content-Length"), fmt.Sprint(reply.Body.Len()))
	same(t, "whether it has the root key", strings.Contains(reply.Body.String(), strings.TrimSpace(f.read("host.key"))), false)

	dir := t.TempDir()
	path := filepath.Join(dir, "saved")
	_, err := host.SaveBackup(t.Context(), path, func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.LimitReader(reply.Body, 1000)), nil
	})
	refused(t, err, "", "cut short")
	same(t, "what is left", len(ok(os.ReadDir(dir))(t)), 0)
	_, err = host.SaveBackup(t.Context(), path, func(ctx context.Context) (io.ReadCloser, error) {
		must(t, os.WriteFile(path, []byte("came first"), 0o600))
		return f.host.As(backer).Backup(ctx)
	})
	refused(t, err, "", "overwrites nothing")
	same(t, "the file", string(ok(os.ReadFile(path))(t)), "came first")
	same(t, "the snapshots that are left", len(ok(fs.Glob(os.DirFS(f.cfg.DataDir), "backup-*"))(t)), 0)

	f.cfg.DataDir, f.cfg.Ledger.Source, f.cfg.Ledger.AllowVolatile = t.TempDir(), "memory", true
	f.open()
	_, err = f.host.As(backer).Backup(t.Context())
	refused(t, err, api.CodeUnsupported, "memory")
}
