package abi

// Decode gives an adapter a client's request. The host has authenticated the
// client already: an adapter sees no token, and cannot name a tenant or subject.
type Decode struct {
	// Agent is the one that the client's URL or launch is bound to. With HTTP it
	// has only a name, and that only if the mount serves a single agent.
	Agent Agent `json:"agent"`
	// ListTools asks for the MCP tools on offer. Otherwise Call or HTTP is set.
	ListTools bool           `json:"list_tools,omitempty"`
	Call      *ToolCall      `json:"call,omitempty"`
	HTTP      *ClientRequest `json:"http,omitempty"`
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
	// Writes: the agent can change things.
	Writes bool `json:"writes,omitempty"`
	// UsesTools: its model may write text before a tool call, which is no part of the result.
	UsesTools bool `json:"uses_tools,omitempty"`
	// Draining: the binding starts no more runs, though those that it has can be read and answered.
	Draining bool `json:"draining,omitempty"`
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

// The commands. Each acts on one agent, as the authenticated client.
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
	// CommandCancel cancels the run RunID, unless it has ended, then reads it.
	CommandCancel CommandKind = "cancel"
	// CommandList reads a page of the client's runs, newest first, by Thread, State, Limit and Cursor.
	CommandList CommandKind = "list"
	// CommandAgents describes the agent, or with none named, all that can start a run.
	CommandAgents CommandKind = "agents"
)

// A Command is one thing for the host to do.
type Command struct {
	Kind CommandKind `json:"kind"`
	// Agent may be left out if the client is bound to one, and cannot then be another.
	Agent string `json:"agent,omitempty"`
	// Key is the idempotency key of a submission or an answer. If it is empty, the
	// host takes the request's Idempotency-Key header, or else mints one.
	Key  string `json:"key,omitempty"`
	Task string `json:"task,omitempty"`
	// Context is a JSON object, or empty.
	Context       string `json:"context,omitempty"`
	ConfirmWrites bool   `json:"confirm_writes,omitempty"`
	// Thread is the name of one of the client's threads. A new name begins one.
	Thread string `json:"thread,omitempty"`
	// ReplyTo, if set, has the result delivered later, where the mount has a URL for that. See [Deliver].
	ReplyTo string `json:"reply_to,omitempty"`
	RunID   string `json:"run_id,omitempty"`
	// Question is a question's id. If it is empty, Answer is for the one that the run shows.
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// WaitMillis is how long submit, get and answer may wait for the run to stop.
	WaitMillis int64 `json:"wait_millis,omitempty"`
	// Stream has those three follow the run until it stops, in place of the wait. It needs HTTP.
	Stream bool `json:"stream,omitempty"`

	State  string `json:"state,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// Encode gives an adapter the outcome of its command: Runs for pending and list,
// Agents for agents, Run for any other, or a Problem.
//
// A stream is several of these. The first has Run as it then is, and each in
// between has the Events that follow. The last has Run as it stopped, or a
// Problem. All but the last set More.
type Encode struct {
	State []byte `json:"state,omitempty"`
	Run   *Run   `json:"run,omitempty"`
	Runs  []Run  `json:"runs,omitempty"`
	// Omitted counts the older runs that were left out of Runs.
	Omitted int `json:"omitted,omitempty"`
	// Cursor leads to a list's next page, if it has one.
	Cursor string `json:"cursor,omitempty"`
	// Agents also has the run's own at the start of a stream, if that is still served.
	Agents  []Agent    `json:"agents,omitempty"`
	Events  []RunEvent `json:"events,omitempty"`
	More    bool       `json:"more,omitempty"`
	Problem *Problem   `json:"problem,omitempty"`
}

// A Run is what an adapter may know about a run.
type Run struct {
	ID    string `json:"id"`
	Agent string `json:"agent,omitempty"`
	// Thread is the name of the run's thread, if it has one.
	Thread string `json:"thread,omitempty"`
	// State is a run state of the HTTP API, such as "running".
	State string `json:"state"`
	// Note says why the run was last interrupted.
	Note string `json:"note,omitempty"`
	// Task is the start of the task. Only a pending run has it, and has no Output.
	Task   string   `json:"task,omitempty"`
	Output string   `json:"output,omitempty"`
	Error  *Problem `json:"error,omitempty"`
	// Truncated: a length limit cut Output short.
	Truncated bool `json:"truncated,omitempty"`
	// Question is set while the run is waiting, except among pending runs.
	Question *Question `json:"question,omitempty"`
	// Replayed: the submission's key had been admitted before.
	Replayed     bool  `json:"replayed,omitempty"`
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
	// CreatedAt and UpdatedAt are in RFC 3339 form.
	CreatedAt string `json:"created_at"`
	UpdatedAt string `json:"updated_at,omitempty"`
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
	// Status is the one that the HTTP API gives a refusal.
	Status int `json:"status,omitempty"`
	// RunID names the run that holds the key, for "key_conflict".
	RunID string `json:"run_id,omitempty"`
}

// A ClientReply is what the client gets: HTTP for an HTTP request, Tools for a
// listing, else a tool result.
type ClientReply struct {
	Tools []Tool `json:"tools,omitempty"`
	Text  string `json:"text,omitempty"`
	// Structured is the same result as a JSON object, for programs.
	Structured string `json:"structured,omitempty"`
	IsError    bool   `json:"is_error,omitempty"`

	HTTP *ClientResponse `json:"http,omitempty"`
	// State, if set, comes back in a stream's next [Encode].
	State []byte `json:"state,omitempty"`
}
