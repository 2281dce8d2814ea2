package abi

// Decode gives an adapter a client's request. The host has authenticated the
// client already: an adapter sees no token, and cannot name a tenant or subject.
type Decode struct {
	// Agent is the one that the client's URL or launch is bound to.
	Agent Agent `json:"agent"`
	// ListTools asks for the MCP tools on offer. Otherwise Call is set.
	ListTools bool      `json:"list_tools,omitempty"`
	Call      *ToolCall `json:"call,omitempty"`
}

// An Agent is what an adapter may know about the agent it serves.
type Agent struct {
	Name         string   `json:"name"`
	Description  string   `json:"description,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	Exclusions   []string `json:"exclusions,omitempty"`
	// RequiredContext lists the keys that a run's context must have.
	RequiredContext []string `json:"required_context,omitempty"`
	// NeedsConfirmation: the agent writes, and the operator has not confirmed
	// that in advance.
	NeedsConfirmation bool `json:"needs_confirmation,omitempty"`
}

// A ToolCall is an MCP client's call.
type ToolCall struct {
	Name string `json:"name"`
	// Arguments is a JSON object, valid and with no duplicate members.
	Arguments string `json:"arguments"`
	// Meta is the call's _meta object, if it has one.
	Meta string `json:"meta,omitempty"`
}

// Decoded is either a Command for the host or a direct Reply.
type Decoded struct {
	Command *Command     `json:"command,omitempty"`
	Reply   *ClientReply `json:"reply,omitempty"`
	// State comes back in [Encode].
	State []byte `json:"state,omitempty"`
}

// A CommandKind says what the host should do for a client.
type CommandKind string

// The commands. Each acts on the bound agent, as the authenticated client.
const (
	// CommandSubmit admits Task, with Context and ConfirmWrites, under Key.
	CommandSubmit CommandKind = "submit"
	// CommandGet reads the run RunID.
	CommandGet CommandKind = "get"
	// CommandAnswer gives the run RunID the Answer to its Question, then reads it.
	CommandAnswer CommandKind = "answer"
	// CommandPending lists, newest first, the client's runs from adapters whose
	// result has not reached it.
	CommandPending CommandKind = "pending"
)

// A Command is one thing for the host to do.
type Command struct {
	Kind CommandKind `json:"kind"`
	// Key is the idempotency key. If it is empty, the host takes the request's
	// Idempotency-Key header, or else mints one.
	Key  string `json:"key,omitempty"`
	Task string `json:"task,omitempty"`
	// Context is a JSON object, or empty.
	Context       string `json:"context,omitempty"`
	ConfirmWrites bool   `json:"confirm_writes,omitempty"`
	RunID         string `json:"run_id,omitempty"`
	// Question is a question's id. If it is empty, Answer is for the one that the run shows.
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// WaitMillis is how long submit, get and answer may wait for the run to stop.
	WaitMillis int64 `json:"wait_millis,omitempty"`
}

// Encode gives an adapter the outcome of its command: Runs for pending, Run for
// any other, or a Problem.
type Encode struct {
	State []byte `json:"state,omitempty"`
	Run   *Run   `json:"run,omitempty"`
	Runs  []Run  `json:"runs,omitempty"`
	// Omitted counts the older runs that were left out of Runs.
	Omitted int      `json:"omitted,omitempty"`
	Problem *Problem `json:"problem,omitempty"`
}

// A Run is what an adapter may know about a run.
type Run struct {
	ID string `json:"id"`
	// State is a run state of the HTTP API, such as "running".
	State string `json:"state"`
	// Note says why the run was last interrupted.
	Note string `json:"note,omitempty"`
	// Task is the start of the task. Only a list has it, and a list has no Output.
	Task   string   `json:"task,omitempty"`
	Output string   `json:"output,omitempty"`
	Error  *Problem `json:"error,omitempty"`
	// Question is set while the run is waiting, except in a list.
	Question *Question `json:"question,omitempty"`
	// CreatedAt is in RFC 3339 form.
	CreatedAt string `json:"created_at"`
}

// A Question is one that a run has asked its user.
type Question struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// A Problem is a refusal or a failure, with a code of the HTTP API.
type Problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// A ClientReply is what the client gets: Tools for a listing, else a tool result.
type ClientReply struct {
	Tools []Tool `json:"tools,omitempty"`
	Text  string `json:"text,omitempty"`
	// Structured is the same result as a JSON object, for programs.
	Structured string `json:"structured,omitempty"`
	IsError    bool   `json:"is_error,omitempty"`
}
