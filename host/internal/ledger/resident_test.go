package ledger

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast/holdfast/abi"
)

func TestAResidentOutlastsIdleness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := mount(t, Options{Module: stock(t), Name: "journal", DataDir: t.TempDir()})
		open(t, l)
		v := commit(t, l, abi.Txn{Puts: puts("k", "v")})[0].Version
		time.Sleep(time.Hour)
		wantEntries(t, get(t, l, "k"), entry("k", "v", v))
	})
}

func TestALostInstanceIsMendedByOpen(t *testing.T) {
	l := mount(t, Options{Module: stock(t), Name: "journal", DataDir: t.TempDir()})
	large := strings.Repeat("v", open(t, l).MaxValue)
	v := commit(t, l, abi.Txn{Puts: puts("k", large)})[0].Version

	_, err := l.Get(t.Context(), slices.Repeat(keys("k"), 1000))
	wantError(t, err, "limits.plugin_memory")
	_, err = l.Get(t.Context(), keys("k"))
	wantError(t, err, "must be opened again", "limits.plugin_memory")
	open(t, l)
	wantEntries(t, get(t, l, "k"), entry("k", large, v))
}

// The plugin here is a careless one, which answers whenever it is asked.
func TestWhenAResidentMustBeOpenedAgain(t *testing.T) {
	for name, tt := range map[string]struct {
		mishap  func(*resident) error
		mention string // in the errors until it is opened; empty if there are none
	}{
		"its own error": {func(*resident) error { return abi.Errorf(abi.Invalid, "no") }, ""},
		"a trap":        {func(*resident) error { return errors.New("it trapped") }, "it trapped"},
		"a storage error that it ignores": {func(r *resident) error {
			_ = os.WriteFile(filepath.Join(r.ledger.storage.path(filesDir), "log"), nil, 0o600) // in its way
			r.ledger.storage.begin(t.Context()).Handle(&abi.HostRequest{Files: &abi.Files{Ops: []abi.FileOp{{Action: abi.FileAppend, Name: "log"}}}})
			return nil
		}, "ignored a storage error"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(Options{Name: "careless"})
			defer l.Close()
			r := &resident{ledger: l, turn: semaphore.NewWeighted(1)}
			r.plugin = func(_ context.Context, _ string, req *abi.Request) (*abi.Reply, error) {
				if req.Op == abi.OpCommit {
					if err := tt.mishap(r); err != nil {
						return nil, err
					}
				}
				return &abi.Reply{Open: smallest(), Get: new(abi.Page), Commit: new(abi.CommitResult)}, nil
			}
			l.call, l.storage = r.call, storage{dataDir: t.TempDir(), capability: abi.CapFiles}
			open(t, l)

			_, err := l.Commit(t.Context(), nil)
			wantError(t, err, tt.mention)
			if tt.mention != "" {
				_, err = l.Get(t.Context(), nil)
				wantError(t, err, "ledger careless: get", tt.mention)
				open(t, l)
			}
			get(t, l)
		})
	}
}
