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
	// UsesTools: its model may write text before a tool call, which is no part of the result.
	UsesTools bool `json:"uses_tools,omitzero"`
	// Remote: it runs elsewhere.
	Remote bool `json:"remote,omitzero"`
	// Policy is the fingerprint of all that a new run would be pinned to. An agent that is sealed or unavailable has none.
	Policy string `json:"policy,omitempty"`
	// Unavailable says why the agent can start no run now, such as a tool server that is down.
	Unavailable string `json:"unavailable,omitempty"`
	// Seal is the seal on this agent, or on one in its lineage.
	Seal *Seal `json:"seal,omitempty"`
}

// An AgentList is the agents that a caller can name, in order of name.
type AgentList struct {
	Agents []Agent `json:"agents"`
	// Draining has the caller's bindings that start no more runs, and still have some to collect.
	Draining []Binding `json:"draining,omitempty"`
}

// A Binding is an agent under one policy, as an MCP client is bound to it.
type Binding struct {
	Agent  string `json:"agent"`
	Policy string `json:"policy"`
	// Pending counts its runs whose result has not reached the caller.
	Pending int `json:"pending"`
}

// A NewFork asks for a fork.
type NewFork struct {
	Name string `json:"name"`
	// Thread is one of the parent's. Every run of the fork then begins with the
	// history of those of its runs that have ended.
	Thread string `json:"thread,omitempty"`
}

// A NewSeal asks for a seal.
type NewSeal struct {
	// Reason is recorded with the seal.
	Reason string `json:"reason,omitempty"`
}

// A Seal records that an agent was retired for good.
type Seal struct {
	Agent  string    `json:"agent"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}
