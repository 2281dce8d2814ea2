package main

import (
	"testing"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// call gives the adapter a client's tool call, as the host would.
func call(t *testing.T, tool, arguments string) *abi.Decoded {
	t.Helper()
	request := &abi.Decode{Call: &abi.ToolCall{Name: tool, Arguments: arguments}}
	reply := guest.Handle(&abi.Request{Op: abi.OpDecode, Plugin: plugin.Name, Decode: request}, nil, plugin)
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	return reply.Decode
}

func TestAskSubmitsTheTask(t *testing.T) {
	command := call(t, "ask", `{"task": "hello"}`).Command
	if command == nil || command.Kind != abi.CommandSubmit || command.Task != "hello" {
		t.Errorf("got the command %+v", command)
	}
}

func TestBadArgumentsStartNothing(t *testing.T) {
	for _, arguments := range []string{`{}`, `{"task": ""}`, `{"task": 7}`} {
		if got := call(t, "ask", arguments); got.Command != nil || !got.Reply.IsError {
			t.Errorf("%s gave %+v", arguments, got)
		}
	}
}
