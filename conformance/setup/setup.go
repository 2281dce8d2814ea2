// Package setup describes what the conformance kit asks a server to serve: the
// content of the set-up file. The JSON tags are the file's format, which
// CONFORMANCE.md explains. Later versions may add fields.
package setup

import "encoding/json"

// A Setup is the content of the set-up file. It holds no secret value.
type Setup struct {
	Version int      `json:"version"`
	DataDir string   `json:"data_dir"`
	Listen  string   `json:"listen"`
	Tokens  []Token  `json:"tokens"`
	Secrets []Secret `json:"secrets"`
	Model   Model    `json:"model"`
	Tools   []Tool   `json:"tools"`
	Agents  []Agent  `json:"agents"`
	// DelegationDepth is set only beyond the core, as is every member below that may be left out.
	DelegationDepth int         `json:"delegation_depth,omitzero"`
	Retirement      *Retirement `json:"retirement,omitempty"`
	MCP             *MCP        `json:"mcp,omitempty"`
	Cluster         *Cluster    `json:"cluster,omitempty"`
}

// A Token lets one caller in. Its value is in the environment variable Env.
type Token struct {
	Subject string `json:"subject"`
	Tenant  string `json:"tenant"`
	Role    string `json:"role"`
	Env     string `json:"env"`
}

// A Secret is a value to keep out of everything. It is in the environment variable Env.
type Secret struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`
	// Vault is set in place of Env if only tenants give it values.
	Vault bool `json:"vault,omitzero"`
}

// A Model is the service that every agent talks to.
type Model struct {
	URL  string `json:"url"`
	Name string `json:"name"`
	// Secret names the bearer token.
	Secret string `json:"secret"`
}

// A Tool is an HTTP endpoint that a model may call.
type Tool struct {
	Name        string `json:"name"`
	Effect      string `json:"effect,omitempty"`
	URL         string `json:"url"`
	Secret      string `json:"secret"`
	Description string `json:"description"`
	// Schema is a JSON Schema for the arguments.
	Schema   json.RawMessage `json:"schema"`
	LiveOnly bool            `json:"live_only,omitzero"`
}

// An Agent is instructions and tools under a name.
type Agent struct {
	Name         string   `json:"name"`
	Instructions string   `json:"instructions"`
	Tools        []string `json:"tools"`
	Sealable     bool     `json:"sealable"`

	Delegates       []string  `json:"delegates,omitempty"`
	Findings        *Contract `json:"findings,omitempty"`
	Budget          *Budget   `json:"budget,omitempty"`
	Capabilities    []string  `json:"capabilities,omitempty"`
	Exclusions      []string  `json:"exclusions,omitempty"`
	RequiredContext []string  `json:"required_context,omitempty"`
	Writes          bool      `json:"writes,omitzero"`
}

// A Contract says which findings an agent may report.
type Contract struct {
	Types []string `json:"types"`
	Max   int      `json:"max"`
}

// A Budget bounds a run and its children.
type Budget struct {
	ModelCalls int `json:"model_calls"`
	ToolCalls  int `json:"tool_calls"`
}

// MCP is the settings of the MCP endpoints.
type MCP struct {
	// WaitSeconds is how long a call waits for its run to come to rest.
	WaitSeconds int `json:"wait_seconds"`
}

// Cluster is the settings of copies that share one store.
type Cluster struct {
	// TakeoverSeconds is how soon the runs of a copy that is lost must go on.
	TakeoverSeconds float64 `json:"takeover_seconds"`
}

// Retirement is the settings of Holdfast's own ceremony. The durations are as Go writes them.
type Retirement struct {
	Delay     string `json:"delay"`
	Expires   string `json:"expires"`
	HealthURL string `json:"health_url"`
	NotifyURL string `json:"notify_url"`
}
