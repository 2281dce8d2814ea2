package api

import "time"

// An AgentState says whether an agent can still run.
type AgentState string

// The states of an agent.
const (
	AgentActive AgentState = "active"
	AgentSealed AgentState = "sealed"
)

// An Agent is a configured agent, or a fork of one, as one tenant sees it.
type Agent struct {
	Name        string     `json:"name"`
	State       AgentState `json:"state"`
	Description string     `json:"description,omitempty"`
	// Lineage lists the agents that this one was forked from, nearest first.
	Lineage []string `json:"lineage,omitempty"`
	// Capabilities and Exclusions say, in words, what the agent is and is not for.
	Capabilities []string `json:"capabilities,omitempty"`
	Exclusions   []string `json:"exclusions,omitempty"`
	// RequiredContext lists the keys that a submission's context must have.
	RequiredContext []string `json:"required_context,omitempty"`
	// Thread is the one that a fork was made with.
	Thread string `json:"thread,omitempty"`
	// Writes: a submission must set ConfirmWrites.
	Writes   bool `json:"writes"`
	Sealable bool `json:"sealable"`
	// Unavailable says why the agent can start no run now, such as a tool server that is down.
	Unavailable string `json:"unavailable,omitempty"`
	// Seal is the seal on this agent, or on one in its lineage.
	Seal *Seal `json:"seal,omitempty"`
}

// A NewFork asks for a fork.
type NewFork struct {
	Name string `json:"name"`
	// Thread is one of the parent's. Every run of the fork then begins with the
	// history of those of its runs that have ended.
	Thread string `json:"thread,omitempty"`
}

// A Seal records that an agent was retired for good.
type Seal struct {
	Agent  string    `json:"agent"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}
