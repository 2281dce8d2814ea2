package abi

// Step moves one model call forward. A provider does no I/O and keeps nothing
// between steps: each may reach a different instance.
type Step struct {
	// State is what the last step returned, and empty at the start.
	State []byte `json:"state,omitempty"`
	Event Event  `json:"event"`
}

// StepResult is what a provider wants done, in order.
type StepResult struct {
	// State comes back with the next event. Keep it small: the host gathers
	// the reply, so the provider need not.
	State   []byte   `json:"state,omitempty"`
	Actions []Action `json:"actions,omitempty"`
}

// An EventKind says what happened.
type EventKind string

// The events.
const (
	// EventStart begins a model call. It has Turn.
	EventStart EventKind = "start"
	// EventResponse has the Response to the last request.
	EventResponse EventKind = "response"
	// EventFrames has the next Frames of the response's body.
	EventFrames EventKind = "frames"
	// EventEnd ends an exchange, with Error if it broke or never got a
	// response. The provider must now finish, fail, sleep or send a request.
	EventEnd EventKind = "end"
	// EventTimer ends a sleep. It has Turn again, so that a retry needs no copy.
	EventTimer EventKind = "timer"
	// EventCancel says that the run was cancelled. The provider may answer with
	// one request that tells its service so; it gets no more events. With
	// [FeatureLookup] it comes with no state, and the provider goes on until it
	// has read how the remote run ended.
	EventCancel EventKind = "cancel"

	// EventIdentify asks a provider that has [FeatureLookup] who its service is.
	// It comes with no state. The provider may only read, and ends with [ActionIdentify].
	EventIdentify EventKind = "identify"
	// EventRecover takes the place of start once a request may have started the
	// remote run. The provider attaches to that run, and never starts another.
	EventRecover EventKind = "recover"
)

// An Event is the input of a step.
type Event struct {
	Kind EventKind `json:"kind"`
	Turn *Turn     `json:"turn,omitempty"`
	// Remote comes with every event of a provider that has [FeatureLookup], except while it identifies.
	Remote   *RemoteCall `json:"remote,omitempty"`
	Response *Response   `json:"response,omitempty"`
	Frames   []Frame     `json:"frames,omitempty"`
	Error    *Error      `json:"error,omitempty"`
}

// A Turn is all that a model needs to write its next message.
type Turn struct {
	Instructions string `json:"instructions,omitempty"`
	// Context is the JSON object that came with the run's own task, if any.
	Context string `json:"context,omitempty"`
	// Messages may begin with the conversation of earlier runs, which may have
	// ended at any point. The run's own task is the last message with RoleUser.
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools,omitempty"`
}

// A Response is the head of an HTTP response.
type Response struct {
	Status int `json:"status"`
	// Headers have lower-case names.
	Headers []Header `json:"headers,omitempty"`
}

// A Framing says how the host cuts a response's body into frames. The body of
// a response whose status is not 2xx always comes whole.
type Framing string

// The framings.
const (
	FrameWhole Framing = "whole" // one frame; also the default
	FrameSSE   Framing = "sse"   // one server-sent event a frame
	FrameLines Framing = "lines" // one line a frame, without its ending
	FrameRaw   Framing = "raw"   // bytes as they arrive
)

// A Frame is a piece of a response's body.
type Frame struct {
	// Event is a server-sent event's type, if it gave one.
	Event string `json:"event,omitempty"`
	Data  []byte `json:"data,omitempty"`
}

// An ActionKind says what the host should do.
type ActionKind string

// The actions. Any number of deltas and checkpoints may come first; one of the
// others may end the list, and closes the response in progress.
const (
	ActionDelta   ActionKind = "delta"   // add Delta to the reply
	ActionRequest ActionKind = "request" // send Request, and void the reply so far
	ActionSleep   ActionKind = "sleep"   // wait for Millis
	ActionFinish  ActionKind = "finish"  // end with Finish
	ActionFail    ActionKind = "fail"    // end with Error

	// The rest need [FeatureLookup]. With that, a failure says that the remote run
	// has failed or was refused, unless its code is [Unavailable]: the host then
	// waits, and begins again.
	ActionIdentify   ActionKind = "identify"   // end with Remote
	ActionCheckpoint ActionKind = "checkpoint" // save Checkpoint, durably, before going on
	ActionAsk        ActionKind = "ask"        // end with Question; recover brings the answer
	ActionLost       ActionKind = "lost"       // end with Error: nobody can tell what became of the remote run
)

// An Action is an output of a step.
type Action struct {
	Kind    ActionKind   `json:"kind"`
	Delta   *Delta       `json:"delta,omitempty"`
	Request *HTTPRequest `json:"request,omitempty"`
	Millis  int64        `json:"millis,omitempty"`
	Finish  *Finish      `json:"finish,omitempty"`
	Error   *Error       `json:"error,omitempty"`

	Remote     *Remote     `json:"remote,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Question   *Question   `json:"question,omitempty"`
}

// A Delta adds to one part of the reply. Deltas with the same Index and Kind
// belong to one part: their Text and Opaque are joined, and the first CallID
// and Name are kept. Parts are ordered by their first delta.
type Delta struct {
	Index int  `json:"index,omitempty"`
	Part  Part `json:"part"`
}

// An HTTPRequest goes to the origin that the operator gave the provider, and
// nowhere else. The host commits its intent first, counts it against the run's
// budget, adds the credential, and follows no redirect.
type HTTPRequest struct {
	Method string `json:"method"`
	// Path, with any query, is appended to the provider's configured URL.
	Path    string   `json:"path,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	Body    []byte   `json:"body,omitempty"`
	Framing Framing  `json:"framing,omitempty"`
	// Reads marks a request that changes nothing. With [FeatureLookup] it needs
	// no intent and costs no budget. With that feature no request voids the reply.
	Reads bool `json:"reads,omitempty"`
}

// Finish ends a model call with the reply gathered so far.
type Finish struct {
	// Truncated: a length limit cut the reply, so its tool calls must not run.
	Truncated    bool  `json:"truncated,omitempty"`
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
	// Outcome is how a remote run was read to have ended: "succeeded", "cancelled",
	// or at the end of a cancel "failed". Only the end of a cancel must have one.
	Outcome string `json:"outcome,omitempty"`
}
