package mcp

import (
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

const (
	runTool     = "run_agent"
	resumeTool  = "resume_run"
	recoverTool = "recover_runs"
)

func tools(agent abi.Agent) []abi.Tool {
	all := []abi.Tool{
		{Name: runTool, Description: runDescription(agent), Schema: runSchema(agent)},
		{
			Name:        resumeTool,
			Description: "Wait for a run that " + runTool + " began, and get its result, or answer its question. It starts no new run.",
			Schema: `{"type":"object","additionalProperties":false,"required":["handle"],"properties":{` +
				`"handle":{"type":"string","description":"The handle from ` + runTool + ` or ` + recoverTool + `."},` +
				`"answer":{"type":"string","description":"The user's answer, if the run has asked a question."},` +
				`"question":{"type":"string","description":"The id of the question that is answered."}}}`,
		},
		{
			Name: recoverTool,
			Description: "List your runs of this agent whose result you have not had, newest first. " +
				"Call it after a lost connection or a time-out, before you run anything again.",
			Schema:   `{"type":"object","additionalProperties":false,"properties":{}}`,
			ReadOnly: true,
		},
	}
	if agent.Draining {
		return all[1:]
	}
	return all
}

func runDescription(agent abi.Agent) string {
	lines := []string{"Give a task to the agent " + agent.Name + ". Each call starts a new run, so call it once for a task. " +
		"It returns the result, or a handle for " + resumeTool + " if the run is still going."}
	if agent.Description != "" {
		lines = append(lines, agent.Description)
	}
	if len(agent.Capabilities) > 0 {
		lines = append(lines, "Use it for: "+strings.Join(agent.Capabilities, "; "))
	}
	if len(agent.Exclusions) > 0 {
		lines = append(lines, "Do not use it for: "+strings.Join(agent.Exclusions, "; "))
	}
	return strings.Join(lines, "\n")
}

func runSchema(agent abi.Agent) string {
	required := `"task"`
	context := `"type":"object","description":"Data that the agent sees beside the task."`
	if len(agent.RequiredContext) > 0 {
		keys := make([]string, len(agent.RequiredContext))
		for i, key := range agent.RequiredContext {
			keys[i] = member.Quote(key)
		}
		required += `,"context"`
		context += `,"required":` + member.Array(keys)
	}
	properties := `"task":{"type":"string","description":"What the agent is to do."},"context":{` + context + `}`
	if agent.NeedsConfirmation {
		required += `,"confirm_writes"`
		properties += `,"confirm_writes":{"type":"boolean","description":"This agent can change things. Set this only if the user chose it for the task."}`
	}
	return `{"type":"object","additionalProperties":false,"required":[` + required + `],"properties":{` + properties + `}}`
}
