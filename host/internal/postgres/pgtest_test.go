package postgres_test

import (
	"testing"

	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestServerAnswersThroughTheProxy(t *testing.T) {
	pgtest.Exec(t, pgtest.NewProxy(t, pgtest.URL(t)).URL, "CREATE TABLE a (x int)")
}
