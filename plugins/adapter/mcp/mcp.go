// Package mcp is the adapter that offers an agent to MCP clients as three
// tools: run_agent, resume_run and recover_runs.
//
// The calling model never supplies a tenant, an agent or a key. A model that
// retries cannot be trusted to repeat a key, so it gets a handle instead, and a
// way to find the handle again.
package mcp

import (
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// keyInMeta is where a program may pass an idempotency key in a call's _meta.
const keyInMeta = "holdfast/idempotency-key"

// defaultWaitSeconds is well inside the minute after which clients give up on a call.
const defaultWaitSeconds = 25

const configSchema = `{
	"type": "object",
	"additionalProperties": false,
	"properties": {
		"wait_seconds": {"type": "number", "minimum": 0, "maximum": 3600, "description": "How long a call waits for the result before it returns a handle."}
	}
}`

// Plugin returns the adapter, for [guest.Register].
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "mcp", Version: "1.0.0", ConfigSchema: configSchema, Adapter: adapter{}}
}

type adapter struct{}

func (adapter) Decode(call *guest.Call, d *abi.Decode) (*abi.Decoded, error) {
	if d.ListTools {
		return &abi.Decoded{Reply: &abi.ClientReply{Tools: tools(d.Agent)}}, nil
	}
	if d.Call == nil {
		return nil, abi.Errorf(abi.Unsupported, "this adapter takes only MCP requests")
	}
	command, mistake := commandOf(d.Agent, d.Call)
	if mistake != "" {
		return &abi.Decoded{Reply: refusal(&abi.Problem{Code: "invalid_request", Message: mistake})}, nil
	}
	command.WaitMillis = defaultWaitSeconds * 1000
	if wait := gjson.Get(call.Config, "wait_seconds"); wait.Exists() {
		command.WaitMillis = int64(wait.Float() * 1000)
	}
	return &abi.Decoded{Command: command}, nil
}

// commandOf returns a command, or what the caller should mend.
func commandOf(agent abi.Agent, call *abi.ToolCall) (command *abi.Command, mistake string) {
	args := arguments{members: gjson.Parse(call.Arguments).Map()}
	switch call.Name {
	case runTool:
		command = &abi.Command{Kind: abi.CommandSubmit, Task: args.text("task"), Context: args.object("context")}
		// Taken even when it is not needed, so that a retry is the same request after a change of config.
		command.ConfirmWrites = args.flag("confirm_writes")
	case resumeTool:
		command = &abi.Command{Kind: abi.CommandGet, RunID: args.text("handle")}
		if command.Question, command.Answer = args.optionalText("question"), args.optionalText("answer"); command.Answer != "" {
			command.Kind = abi.CommandAnswer
		}
	case recoverTool:
		command = &abi.Command{Kind: abi.CommandPending}
	default:
		return nil, "agent " + agent.Name + " has only the tools " + runTool + ", " + resumeTool + " and " + recoverTool
	}
	if key, given := gjson.Parse(call.Meta).Map()[keyInMeta]; given && key.Str == "" {
		return nil, keyInMeta + " in _meta must be a string that is not empty"
	} else if given {
		command.Key = key.Str
	}
	return command, args.mistake(call.Name)
}
