package api

import (
	"encoding/json"
	"time"
)

// A Submission asks for a run.
type Submission struct {
	// Key is the idempotency key. Over HTTP it is the Idempotency-Key header.
	Key   string `json:"-"`
	Agent string `json:"agent"`
	Task  string `json:"task"`
	// Context is a JSON object that the model sees beside the task.
	Context json.RawMessage `json:"context,omitempty"`
	// Thread is the id or the name of one of the caller's threads. A new name
	// begins one. The run waits for the thread's earlier runs, and sees their history.
	Thread string `json:"thread,omitempty"`
	// RequireIdle refuses the run, with [CodeThreadBusy], if it would have to wait for those.
	RequireIdle bool `json:"require_idle,omitzero"`
	// Budget can only lower the agent's. A zero field leaves that bound as it is.
	Budget Budget `json:"budget,omitzero"`
	// ConfirmWrites must be set to start an agent that writes.
	ConfirmWrites bool `json:"confirm_writes,omitzero"`
}

// A State is where a run stands.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Waiting   State = "waiting" // for the answer to a [Question]
	Paused    State = "paused"
	Unknown   State = "unknown" // a tool call's outcome is not known; see [Resolution]
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Active reports whether a run in this state moves on by itself.
func (s State) Active() bool { return s == Queued || s == Running }

// Final reports whether this state is never left.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// A Run is one admitted request and what has come of it.
type Run struct {
	ID      string `json:"id"`
	Agent   string `json:"agent"`
	Subject string `json:"subject"`
	// Lineage lists the agents that Agent was forked from, nearest first.
	Lineage []string `json:"lineage,omitempty"`
	Thread  string   `json:"thread,omitempty"`
	// Parent is the run that delegated this one. Role is set if that was to a
	// built-in role, such as "auto_verify"; Agent is then the parent's.
	Parent string `json:"parent,omitempty"`
	Role   string `json:"role,omitempty"`
	State  State  `json:"state"`
	// Output is the final text, or the partial text of a run that has not succeeded.
	Output string `json:"output"`
	// Truncated: the model's length limit cut Output short.
	Truncated bool   `json:"truncated,omitzero"`
	Error     *Error `json:"error,omitempty"`
	// Attempt counts the times the run was started: 1, and 1 more after each interruption.
	Attempt int `json:"attempt"`
	// Note says why the run was last interrupted.
	Note string `json:"note,omitempty"`
	// UnknownEffects are tool calls that were sent and have no result, in a run
	// that is unknown or final. It lists its children's too.
	UnknownEffects []Effect `json:"unknown_effects,omitempty"`
	// Question is set while the run is waiting.
	Question *Question `json:"question,omitempty"`
	// Findings has the run's own, and those of its children that have ended.
	Findings *Findings `json:"findings,omitempty"`
	// Drift lists what had changed when the run last found a change: "workspace", or "tool:" and a name.
	Drift []string `json:"drift,omitempty"`
	// Remote is set once a remote agent's run may have been started.
	Remote *Remote `json:"remote,omitempty"`
	// Delivery is set if the result is to be sent to a webhook's client.
	Delivery *Delivery `json:"delivery,omitempty"`
	// Usage includes that of the children that have ended.
	Usage  Usage  `json:"usage"`
	Budget Budget `json:"budget"`
	// Redactions counts the secrets that were masked.
	Redactions int `json:"redactions"`
	// Events is the offset of the run's last event.
	Events    int64     `json:"events"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	// Replayed is set in the answer to a submission whose key was already
	// admitted. Over HTTP it is the Idempotent-Replayed header.
	Replayed bool `json:"-"`
	// Withheld is set in the answer to a request that took effect, if its
	// caller may not read the run. Only ID, Agent and State are then filled in.
	Withheld bool `json:"withheld,omitzero"`
	// CancelTooLate is set in the answer to a cancel of a run that had already
	// succeeded or failed.
	CancelTooLate bool `json:"cancel_too_late,omitzero"`
}

// An Effect identifies one tool call.
type Effect struct {
	// Key is the Idempotency-Key that the tool received, the same on every attempt.
	Key  string `json:"key"`
	Tool string `json:"tool"`
	// Attempt counts the times that the call was sent.
	Attempt int `json:"attempt"`
	// Run is the run that made the call.
	Run string `json:"run"`
}

// A Question is one that a run, or a child of it, has asked its user.
type Question struct {
	ID string `json:"id"`
	// Run is the run that asked, and gets the answer.
	Run  string `json:"run"`
	Text string `json:"text"`
}

// An Answer lets a waiting run go on.
type Answer struct {
	// Key, if set, makes a repeat do nothing, even once the run has asked again.
	// Over HTTP it is the Idempotency-Key header.
	Key string `json:"-"`
	// Question is the question's id. With it a repeat is refused, and cannot answer
	// the next question. If it is empty, the answer is for the question that the run now shows.
	Question string `json:"question,omitempty"`
	Text     string `json:"answer"`
}

// A Budget bounds what a run and its children may spend. Zero Tokens sets no bound.
type Budget struct {
	ModelCalls int   `json:"model_calls"`
	ToolCalls  int   `json:"tool_calls"`
	Tokens     int64 `json:"tokens,omitzero"`
}

// Usage is what a run has spent. A call that is sent again counts again.
type Usage struct {
	ModelCalls   int   `json:"model_calls"`
	ToolCalls    int   `json:"tool_calls"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// A Filter selects a page of runs, newest first. Its zero value selects the first page of all.
type Filter struct {
	Agent string
	State State
	// Thread selects a thread's runs, by its id or name, and Parent a run's children.
	Thread string
	Parent string
	// Key, with Agent, selects the run that the caller's idempotency key was admitted as.
	Key string
	// Limit is 50 if zero, and at most 500.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// A RunPage is one page of a list. It may be short, or even empty, before the
// end: the list is over when NextCursor is empty.
type RunPage struct {
	Runs       []Run  `json:"runs"`
	NextCursor string `json:"next_cursor,omitempty"`
}

// A Decision is an operator's ruling on a tool call of unknown outcome.
type Decision string

// The decisions.
const (
	DecideResult Decision = "result" // it happened; give the model Output
	DecideRetry  Decision = "retry"  // it did not happen; send it again
	DecideFail   Decision = "fail"   // end the run as failed
)

// A Resolution settles one of an unknown run's effects.
type Resolution struct {
	// Effect and Attempt say what the decision is about, so that it is safe to
	// repeat. A run's first resolution may leave them out, if only one effect is unknown.
	Effect   string   `json:"effect,omitempty"`
	Attempt  int      `json:"attempt,omitzero"`
	Decision Decision `json:"decision"`
	Output   string   `json:"output,omitempty"`
	// Note records the evidence or the reason.
	Note string `json:"note,omitempty"`
}
