package main

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// A database stands in for SQLite, to steer the ledger down one path. Its clock
// and all its keys are at version 7. "holdfast plugin test" uses the real thing.
type database struct {
	full    bool
	written []string
}

func (db *database) handle(request *abi.HostRequest) *abi.HostReply {
	if db.full && request.SQL.Commit {
		return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "the disk is full")}
	}
	result := new(abi.SQLResult)
	for _, statement := range request.SQL.Statements {
		if statement.Text == putEntry {
			db.written = append(db.written, string(statement.Args[0].Bytes))
		}
		result.Results = append(result.Results, abi.Rows{Columns: 1, Values: []abi.Value{integer(7)}})
	}
	return &abi.HostReply{SQL: result}
}

func (db *database) commit(txns ...abi.Txn) *abi.Reply {
	return guest.Handle(&abi.Request{Op: abi.OpCommit, Plugin: plugin.Name, Commit: &abi.Commit{Txns: txns}}, db.handle, plugin)
}

func putIfVersion(key string, version uint64) abi.Txn {
	return abi.Txn{Checks: []abi.Check{{Key: []byte(key), Version: version}}, Puts: []abi.Put{{Key: []byte(key)}}}
}

func TestAConflictWritesNothing(t *testing.T) {
	var db database
	reply := db.commit(putIfVersion("stale", 6), putIfVersion("fresh", 7))
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	want := []abi.TxnResult{{Outcome: abi.Conflict}, {Outcome: abi.Committed, Version: 8}}
	if !slices.Equal(reply.Commit.Results, want) || !slices.Equal(db.written, []string{"fresh"}) {
		t.Errorf("got %+v, having written %q", reply.Commit.Results, db.written)
	}
}

func TestWhatIsNotDurableIsNotReported(t *testing.T) {
	db := database{full: true}
	if reply := db.commit(putIfVersion("fresh", 7)); reply.Error == nil {
		t.Errorf("got %+v, want an error", reply.Commit)
	}
}
