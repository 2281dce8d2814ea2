package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/service"
	"github.com/holdfast/holdfast/host/internal/store"
)

var errScrub = errors.New("the scrub has reached the ledger")

type unscrubbable struct{ store.Ledger }

func (unscrubbable) Scrub(context.Context) error { return errScrub }

func TestLedgerCallsAreCountedAndPassedOn(t *testing.T) {
	s, disk, ctx := New(), ledgertest.New(), t.Context()
	l := s.Ledger(unscrubbable{disk.Connect()})
	key := []byte("k")
	create := abi.Txn{Checks: []abi.Check{{Key: key}}, Puts: []abi.Put{{Key: key}}}
	if results, err := l.Commit(ctx, []abi.Txn{create, create, create}); err != nil || len(results) != 3 {
		t.Fatal(results, err)
	}
	if entries, err := l.Get(ctx, [][]byte{key}); err != nil || len(entries) != 1 {
		t.Fatal(entries, err)
	}
	if page, err := l.Scan(ctx, abi.Scan{Limit: 5}); err != nil || len(page.Entries) != 1 {
		t.Fatal(page, err)
	}
	disk.Inject(ledgertest.Refuse)
	if _, err := l.Commit(ctx, []abi.Txn{create}); err == nil {
		t.Fatal("the ledger's error was lost")
	}
	gone, hangUp := context.WithCancel(ctx)
	hangUp()
	if !errors.Is(l.Scrub(ctx), errScrub) || !errors.Is(l.Scrub(gone), errScrub) {
		t.Error("a scrub was not passed on")
	}

	w := httptest.NewRecorder()
	s.Serve(w, httptest.NewRequest(http.MethodGet, "/metrics", nil), service.Stats{})
	for _, line := range []string{
		`call_duration_seconds_count{op="commit"} 2`, `call_duration_seconds_count{op="get"} 1`, `call_duration_seconds_count{op="scan"} 1`,
		`errors_total{op="commit"} 1`, `errors_total{op="get"} 0`, `errors_total{op="scrub"} 1`,
		`transactions_total{outcome="committed"} 1`, `transactions_total{outcome="conflict"} 2`, `transactions_total{outcome="unknown"} 1`,
		"batch_transactions_sum 4", "batch_transactions_count 2",
	} {
		if !strings.Contains(w.Body.String(), "\nholdfast_ledger_"+line+"\n") {
			t.Errorf("%s is missing", line)
		}
	}
	if !strings.Contains(w.Body.String(), "\nholdfast_storage_up 0\n") {
		t.Error("storage that does not work is shown as up")
	}
}
