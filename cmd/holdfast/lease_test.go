package main

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestLeasesAreListedAndRevoked(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	w.write("key.txt", "the-key-of-the-model\n")
	withKey := strings.Replace(w.read(defaultConfigFile), "[providers.model]", "[secrets.key]\nfile = \"key.txt\"\n[providers.model]\nsecret = \"key\"", 1)
	w.write(defaultConfigFile, withKey+"[services.bank]\nurl = \"http://127.0.0.1:1\"\nsecret = \"key\"\n")
	client := w.start("run", "--agent", "cashier", "--confirm-writes", "charge")
	awaitCalls(t, &u.toolCalls, 1)
	id := w.onlyRun().ID
	mentions(t, w.run("lease", "list", id), id, "secret:key", "(provider)", "idle")
	w.start("lease", "revoke", id, "key").exits(exitUsage, "secret:NAME")
	mentions(t, w.run("lease", "revoke", id, "secret:key", "--reason", "it leaked"), "revoked")
	u.release()
	client.exits(exitFailed, "secret:key is revoked")

	// That host has gone, and each command now opens its own.
	leases := decode[api.Leases](t, w.run("lease", "revoke", id, "service:bank", "--json"))
	equal(t, "the leases", len(leases.Leases), 0)
	equal(t, "the revocations", len(leases.Revoked), 2)
	equal(t, "model calls", u.modelCalls.Load(), 1)
	equal(t, "resume", w.run("runs", "resume", id), id+": succeeded\n")
	mentions(t, w.run("runs", "show", id), "revoked", "it leaked, secret:key", "reinstated")
}
