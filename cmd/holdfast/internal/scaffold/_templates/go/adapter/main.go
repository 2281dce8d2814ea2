// A Holdfast adapter. It offers an agent to MCP clients as the tool "ask".
package main

import (
	"encoding/json"
	"fmt"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

var plugin = guest.Plugin{Name: "PLUGIN_NAME", Version: "0.1.0", Adapter: adapter{}}

func init() { guest.Register(plugin) }

func main() {} // The host never runs it.

// waitMillis is how long a call waits for its run. The run goes on afterwards.
const waitMillis = 25_000

type adapter struct{}

// Decode turns a client's request into a command for the host, or answers it.
func (adapter) Decode(_ *guest.Call, request *abi.Decode) (*abi.Decoded, error) {
	switch {
	case request.ListTools:
		return &abi.Decoded{Reply: &abi.ClientReply{Tools: tools(request.Agent)}}, nil
	case request.Call == nil:
		return nil, abi.Errorf(abi.Unsupported, "this adapter takes only MCP requests")
	case request.Call.Name == "ask":
		return ask(request.Call.Arguments), nil
	}
	return &abi.Decoded{Reply: refusal("there is no such tool")}, nil
}

func tools(agent abi.Agent) []abi.Tool {
	return []abi.Tool{{
		Name:        "ask",
		Description: "Give a task to the agent " + agent.Name + ". Each call starts a new run.",
		Schema:      `{"type": "object", "required": ["task"], "properties": {"task": {"type": "string"}}}`,
	}}
}

func ask(arguments string) *abi.Decoded {
	var args struct{ Task string }
	if json.Unmarshal([]byte(arguments), &args) != nil || args.Task == "" {
		// A reply, not an error, so that the calling model can correct itself.
		return &abi.Decoded{Reply: refusal("ask needs a task, as a string")}
	}
	return &abi.Decoded{Command: &abi.Command{Kind: abi.CommandSubmit, Task: args.Task, WaitMillis: waitMillis}}
}

// Encode turns the outcome of a command into the client's reply.
func (adapter) Encode(_ *guest.Call, outcome *abi.Encode) (*abi.ClientReply, error) {
	switch run := outcome.Run; {
	case outcome.Problem != nil:
		return refusal(outcome.Problem.Message), nil
	case run == nil:
		return nil, abi.Errorf(abi.Invalid, "the outcome has neither a run nor a problem")
	case run.State == "succeeded":
		return &abi.ClientReply{Text: run.Output}, nil
	case run.Error != nil:
		return refusal(run.Error.Message), nil
	default:
		return &abi.ClientReply{Text: fmt.Sprintf("The run %s is %s.", run.ID, run.State)}, nil
	}
}

func refusal(text string) *abi.ClientReply {
	return &abi.ClientReply{Text: text, IsError: true}
}
