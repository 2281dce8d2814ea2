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
//msgp:replace api.Resource with:string
//msgp:replace api.Role with:string
//msgp:replace api.Decision with:string
//msgp:replace api.RemoteState with:string
//msgp:replace api.DeliveryState with:string
//msgp:replace api.CredentialSource with:string
//msgp:replace Verdict with:string

// A Head is a run's summary. It is rewritten by every commit, so it holds no payload.
type Head struct {
	Origin   `msg:"origin"`
	Progress `msg:"progress"`
	// Fence is higher for each later host that has written the run. What keeps an
	// earlier one out is the head's version, which every commit checks.
	Fence uint64 `msg:"fence"`
	// Owner is the host that drives the run, on a ledger that hosts share.
	Owner string `msg:"owner,omitempty"`
}

// Origin is what admission fixed for good.
type Origin struct {
	ID     string `msg:"id"`
	Tenant string `msg:"tenant"`
	// Subject, Role and ByToken say who admitted the run. They are history, not a grant.
	Subject string   `msg:"subject"`
	Role    api.Role `msg:"role"`
	ByToken bool     `msg:"by_token,omitempty"`
	// Mount is the adapter that the run or its root came through, and BySignature is set if that let it in.
	Mount       string `msg:"mount,omitempty"`
	BySignature bool   `msg:"by_signature,omitempty"`

	Agent string `msg:"agent"`
	// Lineage lists the agents that Agent was forked from, nearest first.
	Lineage []string `msg:"lineage,omitempty"`
	// Key is the id of the idempotency key's record. A child has none.
	Key    []byte `msg:"key,omitempty"`
	Budget Budget `msg:"budget"`

	// Parent is the run that delegated this one, and Root the top of its tree, Depth runs up.
	Parent string `msg:"parent,omitempty"`
	Root   string `msg:"root,omitempty"`
	Depth  int    `msg:"depth,omitempty"`
	// Above has the agents of the runs above this one, and their lineages.
	Above []string `msg:"above,omitempty"`
	// RootThread is the root's Thread.
	RootThread string `msg:"root_thread,omitempty"`
	// Duty is the built-in role that the run plays for its parent's agent.
	Duty string `msg:"duty,omitempty"`

	// Seq is the run's place in its Thread, from 1.
	Thread string `msg:"thread,omitempty"`
	Seq    int    `msg:"seq,omitempty"`
	// Past is the history that the run begins with.
	Past []Span `msg:"past,omitempty"`

	// Policy is the fingerprint of the agent's [Policy], and Plugin the digest
	// of its provider's module.
	Policy string `msg:"policy"`
	Plugin string `msg:"plugin"`
	// Stock: that module is the host's own, and is not kept across an upgrade.
	Stock bool `msg:"stock,omitempty"`
	// Tracked: the run is listed as pending until its result reaches the client.
	Tracked bool `msg:"tracked,omitempty"`
}

// A Span is the first Runs runs of a thread, all of which have ended before it is read.
type Span struct {
	Thread string `msg:"thread"`
	Runs   int    `msg:"runs"`
}

// A Pauser is what paused a run, and so what may resume it.
type Pauser string

// Progress is what a run's events add up to.
type Progress struct {
	State api.State `msg:"state"`
	Note  string    `msg:"note,omitempty"`
	// PausedBy is set while the run is paused.
	PausedBy Pauser   `msg:"paused_by,omitempty"`
	Attempt  int      `msg:"attempt"`
	Failure  *Failure `msg:"failure,omitempty"`
	// InFlight: a tool call has been sent, and its attempt has not ended.
	InFlight bool `msg:"in_flight,omitempty"`
	// Unknown lists the calls that were sent and have no result, once the run
	// is unknown or final.
	Unknown []CallRef `msg:"unknown,omitempty"`
	// InDoubt lists the runs below this one that ended with such calls.
	InDoubt   []string `msg:"in_doubt,omitempty"`
	Truncated bool     `msg:"truncated,omitempty"`
	Usage     `msg:"usage"`
	Masked    int `msg:"masked,omitempty"`
	// Offset is that of the last event.
	Offset int64 `msg:"offset"`
	// The output is the text events after OutputFrom, up to and including OutputTo.
	OutputFrom int64 `msg:"output_from,omitempty"`
	OutputTo   int64 `msg:"output_to,omitempty"`
	// FindingsAt has the offsets of the events that hold findings or refusals.
	FindingsAt      []int64 `msg:"findings_at,omitempty"`
	FindingsOmitted int     `msg:"findings_omitted,omitempty"`
	RefusalsOmitted int     `msg:"refusals_omitted,omitempty"`
	// QuestionAt is the offset of the event that has the question, while the run is waiting.
	QuestionAt int64    `msg:"question_at,omitempty"`
	Drift      []string `msg:"drift,omitempty"`
	// Revoked lists what the run may not lease. It is replaced, never changed.
	Revoked []api.Resource `msg:"revoked,omitempty"`
	// Remote and Delivery are replaced, never changed, since states share them.
	Remote   *Remote   `msg:"remote,omitempty"`
	Delivery *Delivery `msg:"delivery,omitempty"`
	// Charges are the model calls that the meter has yet to acknowledge, oldest first.
	Charges []Charge `msg:"charges,omitempty"`
	// Receipts has one for each answer that came with a key.
	Receipts []Receipt `msg:"receipts,omitempty"`
	// CreatedAt and UpdatedAt are in microseconds since 1970.
	CreatedAt int64 `msg:"created"`
	UpdatedAt int64 `msg:"updated"`
}

// A Remote is the far side of a remote agent's run. It has no State until that may have been started.
type Remote struct {
	// Identity is that of the service which the run is pinned to.
	Identity string          `msg:"identity"`
	State    api.RemoteState `msg:"state,omitempty"`
	Note     string          `msg:"note,omitempty"`
	// Sends counts the requests that may have changed it.
	Sends int `msg:"sends,omitempty"`
	// RunID and Data are the provider's checkpoint.
	RunID string `msg:"run,omitempty"`
	Data  string `msg:"data,omitempty"`
}

// A Delivery is the sending of the run's result through its mount.
type Delivery struct {
	State    api.DeliveryState `msg:"state"`
	Attempts int               `msg:"attempts,omitempty"`
	Note     string            `msg:"note,omitempty"`
}

// A Charge is one sending of a metered model call.
type Charge struct {
	Key string `msg:"key"`
	// Reserved: the meter has allowed it, with that Credential, so it may have been sent.
	Reserved     bool                 `msg:"reserved,omitempty"`
	Credential   api.CredentialSource `msg:"credential,omitempty"`
	Verdict      Verdict              `msg:"verdict,omitempty"`
	InputTokens  int64                `msg:"in_tokens,omitempty"`
	OutputTokens int64                `msg:"out_tokens,omitempty"`
}

// A Receipt is the digests of an idempotency key and of the request that it came with.
type Receipt struct {
	Key     string `msg:"key"`
	Request string `msg:"request"`
}

// Usage is what a run has spent, with those of its children that have ended.
type Usage struct {
	ModelCalls   int   `msg:"model_calls,omitempty"`
	ToolCalls    int   `msg:"tool_calls,omitempty"`
	InputTokens  int64 `msg:"in_tokens,omitempty"`
	OutputTokens int64 `msg:"out_tokens,omitempty"`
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
	Run     string `msg:"run"`
}

// A Log is the events of one commit.
type Log struct {
	Events []Event `msg:"events"`
	// Owner is the head's, so that no two hosts write the same bytes.
	Owner string `msg:"owner,omitempty"`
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

	// Identity pins a remote, and ReplyTo asks for a delivery.
	Identity string `msg:"identity,omitempty"`
	ReplyTo  string `msg:"reply_to,omitempty"`

	// Credential is that of a reserved model call.
	Credential api.CredentialSource `msg:"credential,omitempty"`

	// Ends marks a result that is the run's last word.
	Ends   bool   `msg:"ends,omitempty"`
	Pauser Pauser `msg:"pauser,omitempty"`

	// Run is a child, or the run that asked a question.
	Run string `msg:"run,omitempty"`
	// About is the subject that a child's findings must have.
	About string `msg:"about,omitempty"`
	// Reserved is a child's budget, and Spent what it used of that, or the tokens of a model call that gave no reply.
	Reserved *Budget `msg:"reserved,omitempty"`
	Spent    *Usage  `msg:"spent,omitempty"`
	// InDoubt lists the child and the runs below it, if they ended with calls of unknown outcome.
	InDoubt []string `msg:"in_doubt,omitempty"`
	// Below lists the children's calls that make the run unknown.
	Below []CallRef `msg:"below,omitempty"`

	// Prints has the fingerprints that differ from those recorded before.
	Prints []Print  `msg:"prints,omitempty"`
	Drift  []string `msg:"drift,omitempty"`

	Receipt  *Receipt  `msg:"receipt,omitempty"`
	Reply    *Reply    `msg:"reply,omitempty"`
	Findings *Findings `msg:"findings,omitempty"`
	Failure  *Failure  `msg:"failure,omitempty"`
}

// A Print is the fingerprint of something that a model's plan rests on.
type Print struct {
	Name string `msg:"name"`
	// Sum is empty if it could not be taken.
	Sum string `msg:"sum"`
}

// Findings are bounded lists, with counts of what was left out of each.
type Findings struct {
	Accepted        []Finding `msg:"accepted,omitempty"`
	Refused         []Refusal `msg:"refused,omitempty"`
	AcceptedOmitted int       `msg:"accepted_omitted,omitempty"`
	RefusedOmitted  int       `msg:"refused_omitted,omitempty"`
}

// A Finding has the fields of [api.Finding].
type Finding struct {
	ID      string `msg:"id"`
	Run     string `msg:"run"`
	Type    string `msg:"type"`
	Subject string `msg:"subject,omitempty"`
	Summary string `msg:"summary"`
}

// A Refusal has the fields of [api.RefusedFinding].
type Refusal struct {
	Run     string `msg:"run"`
	Reason  string `msg:"reason"`
	Excerpt string `msg:"excerpt"`
}

// A Contract says which findings a run may report.
type Contract struct {
	Types []string `msg:"types"`
	Max   int      `msg:"max"`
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
	// Writes: the run was confirmed as one that may change things.
	Writes bool `msg:"writes,omitempty"`
	// Delegates are the agents and built-in roles that the run may delegate to.
	Delegates []string  `msg:"delegates,omitempty"`
	Contract  *Contract `msg:"contract,omitempty"`
	// Remote: the provider's service runs the whole agent, and is asked what became of a call.
	Remote bool `msg:"remote,omitempty"`
}

// A PolicyTool is a tool as it was at admission, and its class. The host's own tools have no class.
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
