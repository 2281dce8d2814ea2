package run

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// The types in this file are stored. Their field names are a format: add
// fields freely, and never rename or reuse one.

//go:generate go tool msgp -file record.go -o record_gen.go -io=false -tests=false

//msgp:replace api.State with:string
//msgp:replace api.EventType with:string
//msgp:replace api.Code with:string
//msgp:replace api.Role with:string
//msgp:replace api.Decision with:string

// A Head is a run's summary. It is rewritten by every commit, so it holds no payload.
type Head struct {
	Origin   `msg:"origin"`
	Progress `msg:"progress"`
	// Fence is higher for each later host that has written the run. What keeps an
	// earlier one out is the head's version, which every commit checks.
	Fence uint64 `msg:"fence"`
}

// Origin is what admission fixed for good.
type Origin struct {
	ID     string `msg:"id"`
	Tenant string `msg:"tenant"`
	// Subject, Role and ByToken say who admitted the run. They are history, not a grant.
	Subject string   `msg:"subject"`
	Role    api.Role `msg:"role"`
	ByToken bool     `msg:"by_token,omitempty"`
	Agent   string   `msg:"agent"`
	// Lineage lists the agents that Agent was forked from, nearest first.
	Lineage []string `msg:"lineage,omitempty"`
	// Parent is the run that delegated this one, and Thread the thread it is in.
	Parent string `msg:"parent,omitempty"`
	Thread string `msg:"thread,omitempty"`
	// Key is the id of the idempotency key's record.
	Key []byte `msg:"key"`
	// Policy is the fingerprint of the agent's [Policy], and Plugin the digest
	// of its provider's module.
	Policy string `msg:"policy"`
	Plugin string `msg:"plugin"`
	// Stock: that module is the host's own, and is not kept across an upgrade.
	Stock bool `msg:"stock,omitempty"`
	// Tracked: the run is listed as pending until its result reaches the client.
	Tracked bool `msg:"tracked,omitempty"`
}

// Progress is what a run's events add up to.
type Progress struct {
	State api.State `msg:"state"`
	Note  string    `msg:"note,omitempty"`
	// Blocked: the host paused the run, not a person.
	Blocked bool     `msg:"blocked,omitempty"`
	Attempt int      `msg:"attempt"`
	Failure *Failure `msg:"failure,omitempty"`
	// InFlight: a tool call has been sent, and its attempt has not ended.
	InFlight bool `msg:"in_flight,omitempty"`
	// Unknown lists the calls that were sent and have no result, once the run
	// is unknown or final.
	Unknown      []CallRef `msg:"unknown,omitempty"`
	Truncated    bool      `msg:"truncated,omitempty"`
	ModelCalls   int       `msg:"model_calls,omitempty"`
	ToolCalls    int       `msg:"tool_calls,omitempty"`
	InputTokens  int64     `msg:"in_tokens,omitempty"`
	OutputTokens int64     `msg:"out_tokens,omitempty"`
	Masked       int       `msg:"masked,omitempty"`
	// Offset is that of the last event.
	Offset int64 `msg:"offset"`
	// The output is the text events after OutputFrom, up to and including OutputTo.
	OutputFrom int64 `msg:"output_from,omitempty"`
	OutputTo   int64 `msg:"output_to,omitempty"`
	// CreatedAt and UpdatedAt are in microseconds since 1970.
	CreatedAt int64 `msg:"created"`
	UpdatedAt int64 `msg:"updated"`
}

// A Failure is why a run did not succeed.
type Failure struct {
	Code    api.Code `msg:"code"`
	Message string   `msg:"message"`
}

// A CallRef identifies the last attempt of a tool call.
type CallRef struct {
	Key     string `msg:"key"`
	Tool    string `msg:"tool"`
	Attempt int    `msg:"attempt"`
}

// A Log is the events of one commit.
type Log struct {
	Events []Event `msg:"events"`
}

// An Event is both an entry of the stream that clients read and the record
// that recovery replays. [api.EventType] says which fields each type shows.
type Event struct {
	Offset int64         `msg:"offset"`
	Type   api.EventType `msg:"type"`
	At     int64         `msg:"at"`

	Text    string `msg:"text,omitempty"`
	Context string `msg:"context,omitempty"`
	Masked  int    `msg:"masked,omitempty"`
	Attempt int    `msg:"attempt,omitempty"`
	Note    string `msg:"note,omitempty"`
	By      string `msg:"by,omitempty"`

	Key     string `msg:"key,omitempty"`
	Tool    string `msg:"tool,omitempty"`
	Class   Class  `msg:"class,omitempty"`
	IsError bool   `msg:"is_error,omitempty"`
	// Unsent marks a lost attempt that certainly never left the host.
	Unsent   bool         `msg:"unsent,omitempty"`
	Decision api.Decision `msg:"decision,omitempty"`

	Reply   *Reply   `msg:"reply,omitempty"`
	Failure *Failure `msg:"failure,omitempty"`
}

// A Reply is a model's message, less its text, which the text events hold already.
type Reply struct {
	Parts []abi.Part `msg:"parts,omitempty"`
	// TextSizes gives the length of each text part, in order.
	TextSizes    []int `msg:"text_sizes,omitempty"`
	Truncated    bool  `msg:"truncated,omitempty"`
	InputTokens  int64 `msg:"in_tokens,omitempty"`
	OutputTokens int64 `msg:"out_tokens,omitempty"`
}

// A Class says what may be done about a tool call whose outcome is unknown.
type Class string

// A Policy is the part of an agent's config that its runs are pinned to. It
// names a provider and tools, but their addresses and credentials are grants,
// which are never pinned.
type Policy struct {
	// Provider is empty for a loaded plugin that is served with no entry in the config.
	Provider string `msg:"provider"`
	// Plugin names the provider's plugin in its module, and PluginConfig is its settings.
	Plugin       string       `msg:"plugin"`
	PluginConfig string       `msg:"plugin_config,omitempty"`
	Instructions string       `msg:"instructions,omitempty"`
	Tools        []PolicyTool `msg:"tools,omitempty"`
	MaskShapes   bool         `msg:"mask_shapes,omitempty"`
	Budget       Budget       `msg:"budget"`
}

// A PolicyTool is a tool as the model is told of it, and its class.
type PolicyTool struct {
	Tool  abi.Tool `msg:"tool"`
	Class Class    `msg:"class"`
}

// A Budget bounds what a run may spend. Zero Tokens sets no bound.
type Budget struct {
	ModelCalls int   `msg:"model_calls"`
	ToolCalls  int   `msg:"tool_calls"`
	Tokens     int64 `msg:"tokens,omitempty"`
}
