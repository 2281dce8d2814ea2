package abi

// A Role says who a message is from.
type Role string

// The roles. The results of one reply's tool calls form one RoleTool message.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is one turn of a conversation with a model.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Context is the JSON object that came with the task of an earlier run, if any.
	Context string `json:"context,omitempty"`
}

// A PartKind says which fields of a [Part] are in use.
type PartKind string

// The kinds of part. A provider skips a kind that it does not know.
const (
	PartText       PartKind = "text"        // Text
	PartToolCall   PartKind = "tool_call"   // CallID, Name, and the arguments in Text
	PartToolResult PartKind = "tool_result" // CallID, Name, Text, IsError
	PartOpaque     PartKind = "opaque"      // Opaque alone, such as a thinking block
)

// A Part is a piece of a message.
type Part struct {
	Kind    PartKind `json:"kind"`
	Text    string   `json:"text,omitempty"`
	CallID  string   `json:"call_id,omitempty"`
	Name    string   `json:"name,omitempty"`
	IsError bool     `json:"is_error,omitempty"`
	// Opaque is read only by the provider that wrote it. The host returns it
	// byte for byte, or drops it whole if it holds a known secret.
	Opaque []byte `json:"opaque,omitempty"`
}

// A Tool describes something that a model or a client may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is a JSON Schema for the arguments, of type object.
	Schema string `json:"schema"`
	// ReadOnly tells an MCP client that a call changes nothing.
	ReadOnly bool `json:"read_only,omitempty"`
}

// A Header is one HTTP header field.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
