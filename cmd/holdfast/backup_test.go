package main

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestABackupOfAServerRestoresAfterASealAShredAndARotation(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	w.start("backup", "saved").exits(exitUsage, "no ledger")
	server, _ := w.serve()
	set := w.command("secret", "set", "card")
	set.cmd.Stdin = strings.NewReader("a value of the vault")
	set.start().exits(0, "")
	client := w.start("run", "--agent", "cashier", "--confirm-writes", "slow")
	client.prints(&client.stdout, firstHalf)
	id := w.onlyRun().ID

	mentions(t, w.run("backup", "saved"), "root key")
	if info, err := os.Stat(filepath.Join(w.dir, "saved")); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file is %v, %v", info, err)
	}
	w.start("backup", "saved").exits(exitUsage, "overwrites nothing")
	u.release()
	client.exits(0, "")
	oldKey := w.read(".holdfast/host.key")
	w.run("seal", "helper", "--yes")
	w.run("secret", "shred", "--yes")
	w.run("secret", "rotate", "--root")
	w.start("restore", "saved").exits(exitFailed, "in use by another")
	server.kill()

	w.start("restore", "saved").exits(exitFailed, "HOLDFAST_OLD_KEY")
	w.env = []string{"HOLDFAST_OLD_KEY=" + oldKey}
	w.write("torn", w.read("saved")[:5000])
	w.start("restore", "torn").exits(exitFailed, "cut short")
	equal(t, "the run after the refusals", w.onlyRun().State, api.Succeeded)
	mentions(t, w.run("restore", "saved"), "are forgotten", "are undone", "seals 1, shreds 1", "replaced-", id)

	w.env = nil
	w.start("run", "--agent", "helper", "hello").exits(exitFailed, "agent_sealed")
	vault := decode[api.Vault](t, w.run("secret", "list", "--json"))
	equal(t, "whether the vault is shredded", vault.Shred != nil && len(vault.Secrets) == 0, true)
	mentions(t, w.run("runs", "show", id), "unknown", "after the backup")
	equal(t, "model calls", u.modelCalls.Load(), 1)
	w.run("runs", "resolve", id, "--retry")
	equal(t, "the output", w.onlyRun().Output, wholeAnswer)

	// A new machine has only the file and the key.
	elsewhere := newWorkspace(t, "")
	elsewhere.start("restore", filepath.Join(w.dir, "saved")).exits(exitFailed, "HOLDFAST_KEY")
	elsewhere.start("backup", "empty").exits(exitUsage, "no ledger")
	elsewhere.env = []string{"HOLDFAST_KEY=" + oldKey}
	mentions(t, elsewhere.run("restore", filepath.Join(w.dir, "saved")), "as the backup has them")
	equal(t, "the secrets", len(decode[api.Vault](t, elsewhere.run("secret", "list", "--json")).Secrets), 1)
}

func TestADeliveryThatABackupShowsAsPendingIsSentUnderItsKey(t *testing.T) {
	t.Parallel()
	h := withPendingDelivery(t)
	h.run("backup", "saved")
	h.receiver.status.Store(http.StatusOK)
	delivered := h.settled()[0]
	h.server.kill()
	sent := len(h.receiver.of(delivered))

	equal(t, "the pending deliveries", decode[api.Restore](t, h.start("restore", "saved", "--json").exits(0, "are forgotten")).Deliveries, 1)
	h.server, h.url = h.serve()
	equal(t, "the delivery", h.settled()[0].Delivery.State, api.DeliveryDone)
	equal(t, "the attempts under the first key", len(h.receiver.of(delivered)), sent+1)
}
