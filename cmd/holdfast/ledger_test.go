package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
	"github.com/holdfast/holdfast/plugins"
)

const postgresLedger = "\n[ledger]\nplugin = 'postgres'\nurl_env = 'DATABASE_URL'\n"

func TestAHostMovesToPostgreSQLThroughAKilledCopy(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("it starts PostgreSQL and many hosts: set CI=true")
	}
	t.Parallel()
	u, w := newUpstream(t)
	database := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, database)
	w.env = []string{"DATABASE_URL=" + proxy.URL}
	sqlite := w.read(defaultConfigFile)
	w.write("postgres.toml", sqlite+postgresLedger)
	// Loaded, it fills the first batches of the copy.
	w.write("all.wasm", string(plugins.Stock()))
	move := []string{"ledger", "copy", "--to", "postgres.toml", "--json"}
	keyed := func(key string) string {
		return decode[api.Run](t, w.run("run", "--agent", "cashier", "--confirm-writes", "--key", key, "--json", "charge")).ID
	}

	u.release()
	server, _ := w.serve()
	first := keyed("first")
	waiting := decode[api.Run](t, w.run(lead(calls("ask_user", `{"question":"Which colour?"}`), "--json")...))
	equal(t, "the state of the run that asks", waiting.State, api.Waiting)
	set := w.command("secret", "set", "card")
	set.cmd.Stdin = strings.NewReader("a value of the vault")
	set.start().exits(0, "")
	w.run("seal", "helper", "--yes")
	w.run("plugin", "load", "all.wasm")
	w.start(move...).exits(exitFailed, "in use by another")
	server.kill()

	// It is killed while the batch with the runs is on its way.
	reached, killed := make(chan struct{}), w.command(move...)
	trap := proxy.Stall("r/default/", func([]byte) int { close(reached); <-killed.exited; return 0 })
	select {
	case <-reached:
	case <-killed.start().exited:
	}
	killed.kill()
	trap.Release()
	w.write("elsewhere.toml", "data_dir = 'elsewhere'\n"+sqlite+postgresLedger)
	w.start("runs", "list", "--config", "elsewhere.toml").exits(exitUsage, "has not finished")
	second := keyed("second")

	report := decode[api.LedgerCopy](t, w.start(move...).exits(0, "verifying"))
	equal(t, "whether it went on from the middle", report.Resumed && 0 < report.Written && report.Written < report.Entries, true)
	w.start("runs", "list").exits(exitUsage, "it was retired")

	w.write("sqlite.toml", sqlite)
	w.write(defaultConfigFile, sqlite+postgresLedger)
	server, _ = w.serve()
	equal(t, "the keys' runs", keyed("first")+keyed("second"), first+second)
	equal(t, "tool calls", u.toolCalls.Load(), 2)
	mentions(t, w.run("runs", "resume", waiting.ID, "--answer", "Blue."), "The tool said: Blue.")
	w.start("run", "--agent", "helper", "hello").exits(exitFailed, "agent_sealed")
	mentions(t, w.run("secret", "list"), "card", "ault") // its last four characters
	mentions(t, w.run("plugin", "list"), api.SourceLoaded)
	third := keyed("third")

	// And on to a ledger in a new directory, from a config whose own is free.
	w.write("back.toml", "data_dir = 'back'\n"+sqlite)
	w.env = append(w.env, "HOLDFAST_KEY="+w.read(".holdfast/host.key"))
	w.start("ledger", "copy", "--config", "elsewhere.toml", "--to", "back.toml").exits(exitFailed, "still has hosts")
	w.env = w.env[:1]
	server.terminate().exits(0, "")
	mentions(t, w.run("ledger", "copy", "--config", "sqlite.toml", "--to", "postgres.toml"), "already copied")
	w.start("runs", "list", "--config", "sqlite.toml").exits(exitUsage, "it was retired")
	mentions(t, w.run("ledger", "copy", "--to", "back.toml"), "from postgres to sqlite")
	w.start("runs", "list").exits(exitUsage, "it was retired")
	w.write(defaultConfigFile, w.read("back.toml"))
	equal(t, "the key's run", keyed("third"), third)

	// Revived, the first ledger has its directory to itself again.
	w.run("ledger", "revive", "--config", "sqlite.toml", "--yes")
	mentions(t, w.run("runs", "list", "--config", "sqlite.toml"), second)
	w.start("runs", "list", "--config", "postgres.toml").exits(exitUsage, "holds the data of an embedded ledger")
}

func TestACopyFromOneDatabaseToAnother(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("it starts PostgreSQL: set CI=true")
	}
	t.Parallel()
	const agent = "[providers.p]\nplugin = 'echo'\n[agents.echo]\nprovider = 'p'\n"
	w := newWorkspace(t, agent+postgresLedger)
	first, second := pgtest.URL(t), pgtest.URL(t)
	w.env = []string{"DATABASE_URL=" + first, "HOLDFAST_KEY=" + strings.Repeat("A", 43) + "="}
	id := decode[api.Run](t, w.run("run", "--key", "k", "--json", "hello")).ID
	point := func(name, dir, url string) {
		w.write(name+".url", url)
		w.write(name+".toml", "data_dir = '"+dir+"'\n"+agent+"[ledger]\nplugin = 'postgres'\nurl_file = '"+name+".url'\n")
	}
	point("second", ".holdfast", second)
	w.run("ledger", "copy", "--to", "second.toml")

	// A refusal does not bind the new directory to a database, and a finished copy does.
	move := []string{"ledger", "copy", "--config", "second.toml", "--to", "third.toml"}
	point("third", "third", first)
	w.start(move...).exits(exitUsage, "already holds data")
	point("third", "third", pgtest.URL(t))
	w.run(move...)
	point("slip", "third", pgtest.URL(t))
	w.start("runs", "list", "--config", "slip.toml").exits(exitUsage, "check the URL")
	equal(t, "the key's run", decode[api.Run](t, w.run("run", "--config", "third.toml", "--key", "k", "--json", "hello")).ID, id)
}

func TestLedgerCopyAndReviveAsTyped(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.write("new.toml", "data_dir = 'new'\n[ledger]\nplugin = 'journal'\n[providers.p]\nplugin = 'echo'\n[agents.echo]\nprovider = 'p'\n")
	w.start("ledger", "copy").exits(exitUsage, "--to FILE")
	w.start("ledger", "copy", "--to", "missing.toml").exits(exitUsage, "missing.toml")
	w.start("ledger", "copy", "--to", "new.toml").exits(exitUsage, "there is no ledger")
	server, _ := w.serve()
	server.kill()

	copying := w.start("ledger", "copy", "--to", "new.toml")
	out := copying.exits(0, "copying\nverifying\n")
	mentions(t, out, "from sqlite to journal", "holdfast serve --config new.toml")
	equal(t, "whether the key was printed", strings.Contains(out, strings.TrimSpace(w.read(".holdfast/host.key"))), false)
	equal(t, "the token", w.read(filepath.Join("new", "token")), w.read(".holdfast/token"))
	w.start("ledger", "revive").exits(exitUsage, "--yes")
	mentions(t, w.run("ledger", "revive", "--yes", "--json"), `"revived": true`)
}
