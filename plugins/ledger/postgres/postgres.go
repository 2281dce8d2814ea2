// Package postgres is the ledger that several hosts can share. It keeps its
// entries in the PostgreSQL schema that the host grants it.
package postgres

import (
	_ "embed"
	"errors"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// Plugin returns the ledger.
func Plugin() guest.Plugin {
	return guest.Plugin{
		Name: "postgres", Version: "1.0.0",
		Capabilities: []abi.Capability{abi.CapSQL},
		Features:     []abi.Feature{abi.FeaturePostgres},
		Ledger:       ledger{},
	}
}

type ledger struct{}

//go:embed schema.sql
var makeSchema string

// schemaVersion is what schema.sql puts in holdfast_format.
const schemaVersion = 1

const (
	selectSchema = `SELECT current_schema(), to_regclass('holdfast_format') IS NOT NULL`
	selectFormat = `SELECT coalesce(max(version), 0) FROM holdfast_format`
	// A commit finds out only about the privileges that it happens to use.
	selectAllowed = `SELECT bool_and(has_table_privilege('entries', p)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p`
)

func (l ledger) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	err := prepare(call)
	if err == nil {
		// A standby has the log in order, so once this is durable, so is all that can be read.
		_, err = l.Commit(call, &abi.Commit{})
	}
	if known, ok := errors.AsType[*abi.Error](err); ok && known.Code == abi.Denied {
		return nil, abi.Errorf(abi.Denied, "%v; connect as the role that owns the ledger's schema and all that is in it", err)
	}
	if err != nil {
		return nil, err
	}
	return &abi.LedgerInfo{Durable: true, Shared: true, MaxKey: 1024, MaxValue: 256 << 10, MaxBatch: 5 << 20}, nil
}

// prepare makes the schema if there is none, and checks that it is this plugin's.
func prepare(call *guest.Call) error {
	if _, err := write(call, abi.Statement{Text: makeSchema}); err != nil {
		return err
	}
	row, err := query(call, abi.Statement{Text: selectSchema})
	if err != nil {
		return err
	}
	schema := row[0].Bytes
	if row[1].Int == 0 {
		return abi.Errorf(abi.Invalid,
			"the schema %q holds tables that are not a Holdfast ledger; choose another database, or add search_path=NAME to the URL", schema)
	}
	if row, err = query(call, abi.Statement{Text: selectFormat}); err != nil {
		return err
	}
	switch version := row[0].Int; {
	case version > schemaVersion:
		return abi.Errorf(abi.Unsupported, "the schema %q has version %d and this plugin reads version %d; use a newer Holdfast", schema, version, schemaVersion)
	case version < schemaVersion:
		return abi.Errorf(abi.Invalid, "the table holdfast_format in the schema %q is damaged; restore the database from a backup", schema)
	}
	if row, err = query(call, abi.Statement{Text: selectAllowed}); err == nil && row[0].Int == 0 {
		err = abi.Errorf(abi.Denied, "permission denied for table entries")
	}
	return err
}

func query(call *guest.Call, statement abi.Statement) ([]abi.Value, error) {
	return only(call.SQL(abi.SQL{Statements: []abi.Statement{statement}}))
}

// write runs a statement by itself, which lets it commit on the server.
func write(call *guest.Call, statement abi.Statement) ([]abi.Value, error) {
	return only(call.SQL(abi.SQL{Begin: true, Statements: []abi.Statement{statement}, Commit: true}))
}

func only(results []abi.Rows, err error) ([]abi.Value, error) {
	if err != nil {
		return nil, err
	}
	return results[0].Values, nil
}

func blob(b []byte) abi.Value { return abi.Value{Type: abi.SQLBytes, Bytes: b} }
func integer(n int) abi.Value { return abi.Value{Type: abi.SQLInt, Int: int64(n)} }
