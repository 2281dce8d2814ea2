package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

// The kit resets and dumps the store with psql and pg_dump, as it would a vendor's.
func testConformOnPostgres(t *testing.T, binary string) {
	if os.Getenv("CI") != "true" {
		t.Skip("starts some hundred hosts; set CI=true to run it")
	}
	cmd := exec.CommandContext(t.Context(), binary, "plugin", "test", "postgres", "--json", "--postgres-env", "TEST_POSTGRES")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TEST_POSTGRES="+pgtest.New(t).Database(t))
	out, err := cmd.Output()
	checked := decode[pluginCheckReport](t, string(out))
	if len(checked.Plugins) != 1 || checked.Plugins[0].Conformance == nil {
		t.Fatalf("got the error %v and:\n%s", err, out)
	}
	r := *checked.Plugins[0].Conformance
	passed, diskless := r.Count(conformance.Passed), countDiskless(r)
	if t.Logf("%d scenarios passed, and %d need a disk fault", passed, diskless); err != nil || passed < 150 || passed+diskless != len(r.Scenarios) {
		t.Errorf("got the error %v and:\n%s", err, r.Summary())
	}
}
