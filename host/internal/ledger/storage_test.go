package ledger

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/abi"
)

func TestChangingTheLedger(t *testing.T) {
	module := stock(t)
	// use opens a ledger, and returns whether it found its key, which it then puts.
	use := func(dir, name string) (found bool, err error) {
		l := mount(t, Options{Module: module, Name: name, DataDir: dir, AllowVolatile: true})
		defer l.Close()
		if _, err := l.Open(t.Context()); err != nil {
			return false, err
		}
		return commit(t, l, abi.Txn{Checks: at("k", 0), Puts: puts("k", "v")})[0].Outcome == abi.Conflict, nil
	}
	wantUse := func(dir, name string, want bool) {
		t.Helper()
		if found, err := use(dir, name); err != nil || found != want {
			t.Fatalf("%s found its key: %v, %v; want %v", name, found, err, want)
		}
	}

	for _, tt := range []struct{ first, data, second string }{{"sqlite", "ledger.db", "journal"}, {"journal", "ledger", "sqlite"}} {
		dir := t.TempDir()
		owner, data := filepath.Join(dir, "ledger.plugin"), filepath.Join(dir, tt.data)
		wantUse(dir, tt.first, false)
		for _, mention := range []string{`the ledger "` + tt.first + `"`, "a ledger that uses"} {
			for _, other := range []string{tt.second, "memory"} {
				_, err := use(dir, other)
				wantError(t, err, data, mention, "data_dir")
			}
			write(t, owner, tt.first[:3]) // as a crash might leave it
		}
		wantUse(dir, tt.first, true)

		write(t, owner, "rival\n") // which has the same capability
		_, err := use(dir, tt.first)
		wantError(t, err, `"rival"`, "delete "+owner)

		if err := os.RemoveAll(data); err != nil {
			t.Fatal(err)
		}
		wantUse(dir, tt.second, false)
		wantUse(dir, tt.second, true)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
