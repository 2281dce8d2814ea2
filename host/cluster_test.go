package host_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// newCluster returns the fixtures of hosts that share a database and an upstream. None is open yet.
func newCluster(t *testing.T, size int) (hosts []*fixture) {
	first := newFixture(t)
	first.cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: "postgres"}, URL: pgtest.URL(t)}
	for range size {
		f := *first
		f.cfg.DataDir, f.cfg.Providers = t.TempDir(), maps.Clone(first.cfg.Providers)
		f.write("host.key", base64.StdEncoding.EncodeToString(make([]byte, 32)))
		hosts = append(hosts, &f)
	}
	return hosts
}

// The logic has faster tests, on a simulated ledger. This is for what needs real Wasm.
func TestPluginsHoldAcrossHosts(t *testing.T) {
	hosts := newCluster(t, 2)
	a, b, ctx := hosts[0], hosts[1], t.Context()
	var together sync.WaitGroup
	for _, f := range hosts {
		together.Go(func() { same(t, "a start on an empty database", f.tryOpen(), nil) })
	}
	if together.Wait(); t.Failed() {
		return
	}

	for i, f := range hosts {
		together.Go(func() {
			_, err := f.host.LoadPlugin(ctx, wasmtest.Constant(fmt.Sprint("own", i), fmt.Sprint("from ", i)))
			same(t, "one of two loads at once", err, nil)
		})
	}
	together.Wait()
	a.answers("own1", "from 1")
	b.answers("own0", "from 0")
	a.load("echo", "replaced")
	b.answers("echo", "replaced")
	same(t, "an unload", b.host.UnloadPlugin(ctx, "provider", "echo"), nil)
	a.answers("echo", "task")

	// A host that cannot take a change on says so, and keeps what it has.
	b.cfg.Providers["echo"] = config.Provider{Plugin: config.Plugin{Source: "own0"}}
	same(t, "a reload", b.host.Reload(ctx, b.cfg), nil)
	refused(t, a.host.UnloadPlugin(ctx, "provider", "own0"), api.CodePluginRejected, "may not be in force on host", "providers.echo")
	b.answers("echo", "from 0")
}

func TestARunIsTakenOverWithAPluginThatOnlyItsFirstHostHad(t *testing.T) {
	hosts := newCluster(t, 2)
	a, b := hosts[0], hosts[1]
	a.useFile("from the file")
	a.opts.Standby = true
	id := a.submit(a.open(), "echo", "task").ID
	b.useFile("from another version")
	// Opening tidies up the modules that the host does not hold.
	c := b.open()
	a.close()
	same(t, "the output", b.wait(c, id, api.Succeeded).Output, "from the file")
}

func TestLeasesAreReadAndRevokedThroughAnyHost(t *testing.T) {
	hosts := newCluster(t, 2)
	a, b, ctx := hosts[0], hosts[1], t.Context()
	owner, other, release := a.open(), b.open(), a.hold(modelPath)
	id := a.submit(owner, "helper", "charge").ID
	<-a.arrived
	same(t, "the leases", len(ok(other.Leases(ctx, id))(t).Leases), 1)
	same(t, "the revocations", len(ok(other.Revoke(ctx, id, api.Revocation{Resource: api.SecretResource("key")}))(t).Revoked), 1)
	release()
	b.wait(other, id, api.Paused)
	ok(other.Resume(ctx, id))(t)
	b.wait(other, id, api.Succeeded)

	admin := b.host.As(api.Caller{Tenant: "acme", Subject: "root", Role: api.RoleAdmin})
	_, err := admin.Rotate(ctx, api.NewRotation{ID: "r", Root: true})
	refused(t, err, api.CodeWrongState, "would lock out the others")
}
