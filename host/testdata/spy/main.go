// Spy is the stock ledger in memory, which also logs each message that it gets.
// It writes them backwards and in hex, so that redaction of the log hides nothing.
package main

import (
	"encoding/hex"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
)

func init() {
	guest.Register(guest.Plugin{Name: "spy", Version: "1.0.0", Ledger: spy{memory.Plugin().Ledger}})
}

func main() {}

type spy struct{ guest.Ledger }

func tell(call *guest.Call, message msgp.Marshaler) {
	data, _ := message.MarshalMsg(nil) // no message has a field that can fail to encode
	slices.Reverse(data)
	for piece := range slices.Chunk(data, 4000) {
		call.Log(0, "spied:"+hex.EncodeToString(piece))
	}
}

func (l spy) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	tell(call, commit)
	return l.Ledger.Commit(call, commit)
}

func (l spy) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	tell(call, get)
	return l.Ledger.Get(call, get)
}

func (l spy) Scan(call *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	tell(call, scan)
	return l.Ledger.Scan(call, scan)
}
