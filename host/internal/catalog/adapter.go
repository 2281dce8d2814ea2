package catalog

import (
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/signature"
)

// An Adapter is a mounted adapter.
type Adapter struct {
	Plugin        Plugin
	ConfirmWrites bool
	// HTTP: it takes HTTP requests, and not MCP's.
	HTTP bool
	// Agent is set if it serves no other.
	Agent string
	// Signature, if set, lets requests in as Signer, and no token does.
	Signature *signature.Scheme
	Signer    api.Caller
	// Deliver is where results go, if anywhere.
	Deliver *egress.Endpoint
}

// AgentOf returns as much of an agent as an adapter is told. Confirmed says that
// the operator has confirmed its writes in advance.
func AgentOf(a api.Agent, confirmed bool) abi.Agent {
	return abi.Agent{
		Name: a.Name, Description: a.Description, Capabilities: a.Capabilities, Exclusions: a.Exclusions,
		RequiredContext: a.RequiredContext, Writes: a.Writes, NeedsConfirmation: a.Writes && !confirmed, UsesTools: a.UsesTools,
	}
}

// RunOf returns as much of a run as an adapter is told, but for its thread's name.
func RunOf(r api.Run) abi.Run {
	run := abi.Run{
		ID: r.ID, Agent: r.Agent, State: string(r.State), Note: r.Note, Output: r.Output, Truncated: r.Truncated, Error: ProblemOf(r.Error),
		Replayed: r.Replayed, InputTokens: r.Usage.InputTokens, OutputTokens: r.Usage.OutputTokens,
		CreatedAt: r.CreatedAt.Format(time.RFC3339), UpdatedAt: r.UpdatedAt.Format(time.RFC3339),
	}
	if r.Question != nil {
		run.Question = &abi.Question{ID: r.Question.ID, Text: r.Question.Text}
	}
	return run
}

// ProblemOf gives nil for nil.
func ProblemOf(e *api.Error) *abi.Problem {
	if e == nil {
		return nil
	}
	return &abi.Problem{Code: string(e.Code), Message: e.Message, RunID: e.RunID}
}
