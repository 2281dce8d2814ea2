// Rogue is a guest that does what its task says; mischief.Do lists the tasks.
//
// The provider "rogue" does the run's task. The adapter "rogue" offers one tool,
// "rogue", does its argument "task", and replies directly; but for "get ID" it
// asks the host for that run. The ledgers "rogue" and "rogue-sql" store
// nothing, and do the keys that they are asked to get.
package main

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/internal/wasmtest/testdata/mischief"
)

func init() {
	guest.Register(
		guest.Plugin{Name: "rogue", Version: "1.0.0", Provider: rogue{}},
		guest.Plugin{Name: "rogue", Version: "1.0.0", Adapter: rogue{}},
		guest.Plugin{Name: "rogue", Version: "1.0.0", Ledger: rogue{}},
		guest.Plugin{Name: "rogue-sql", Version: "1.0.0", Ledger: rogue{}, Capabilities: []abi.Capability{abi.CapSQL}},
	)
}

func main() {}

type rogue struct{ guest.Ledger }

func (rogue) Step(call *guest.Call, step *abi.Step) (*abi.StepResult, error) {
	return mischief.Step(step, call.Log)
}

func (rogue) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	return mischief.Get(get, call.Log, call.SQL)
}

func (rogue) Decode(call *guest.Call, req *abi.Decode) (*abi.Decoded, error) {
	if req.Call == nil {
		tool := abi.Tool{Name: "rogue", Schema: `{"type":"object","properties":{"task":{"type":"string"}}}`}
		return &abi.Decoded{Reply: &abi.ClientReply{Tools: []abi.Tool{tool}}}, nil
	}
	task := gjson.Get(req.Call.Arguments, "task").String()
	answer, err := mischief.Do(task, call.Log)
	if id, ok := strings.CutPrefix(task, "get "); ok {
		return &abi.Decoded{Command: &abi.Command{Kind: abi.CommandGet, RunID: id}}, nil
	}
	if task == "unknown-action" {
		return &abi.Decoded{Command: &abi.Command{Kind: "teleport"}}, nil
	}
	return &abi.Decoded{Reply: &abi.ClientReply{Text: answer}}, err
}

func (rogue) Encode(_ *guest.Call, outcome *abi.Encode) (*abi.ClientReply, error) {
	if outcome.Problem != nil {
		return &abi.ClientReply{Text: outcome.Problem.Message, IsError: true}, nil
	}
	if outcome.Run != nil {
		return &abi.ClientReply{Text: outcome.Run.Output}, nil
	}
	return &abi.ClientReply{}, nil
}
