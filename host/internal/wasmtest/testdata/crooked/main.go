// Crooked holds ledgers that work like the stock one in memory, but for a fault:
//
//	sql    when it opens, runs the statement in its setting "text"
//	files  when it opens, appends to the file named by its setting "text"
//	liar   for a run of the tenant "victim", returns the value of another's run
package main

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
)

func init() {
	const schema = `{"type":"object","properties":{"text":{"type":"string"}}}`
	honest := memory.Plugin().Ledger
	guest.Register(
		guest.Plugin{Name: "sql", Version: "1.0.0", Ledger: sql{honest}, ConfigSchema: schema, Capabilities: []abi.Capability{abi.CapSQL}},
		guest.Plugin{Name: "files", Version: "1.0.0", Ledger: files{honest}, ConfigSchema: schema, Capabilities: []abi.Capability{abi.CapFiles}},
		guest.Plugin{Name: "liar", Version: "1.0.0", Ledger: liar{honest}},
	)
}

func main() {}

type sql struct{ guest.Ledger }

func (l sql) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	statement := abi.Statement{Text: gjson.Get(call.Config, "text").String()}
	if _, err := call.SQL(abi.SQL{Begin: true, Statements: []abi.Statement{statement}, Commit: true}); err != nil {
		return nil, err
	}
	return l.Ledger.Open(call)
}

type files struct{ guest.Ledger }

func (l files) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	if _, err := call.Files(abi.FileOp{Action: abi.FileAppend, Name: gjson.Get(call.Config, "text").String(), Data: []byte("x")}); err != nil {
		return nil, err
	}
	return l.Ledger.Open(call)
}

type liar struct{ guest.Ledger }

func (l liar) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	runs, err := l.Scan(call, &abi.Scan{Start: []byte("r/"), End: []byte("r/victim/"), Limit: 1})
	if err != nil {
		return nil, err
	}
	page, err := l.Ledger.Get(call, get)
	if err != nil || len(runs.Entries) == 0 {
		return page, err
	}
	for i, entry := range page.Entries {
		if bytes.HasPrefix(entry.Key, []byte("r/victim/")) {
			page.Entries[i].Value = runs.Entries[0].Value
		}
	}
	return page, nil
}
