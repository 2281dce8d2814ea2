package ledger

import (
	"testing"

	"github.com/holdfast/holdfast/host/internal/postgres"
)

func target(t testing.TB, url string) *postgres.Target {
	t.Helper()
	target, err := postgres.Parse(url)
	if err != nil {
		t.Fatal(err)
	}
	return target
}
