// Package abi defines the messages that pass between a Holdfast host and its
// plugins. Go authors use them through package guest.
//
// The host sends a [Request] and the plugin answers with a [Reply]. While it
// works, a plugin may send a [HostRequest] and get a [HostReply]. Under the
// direct calling convention the messages are MessagePack; under the Extism
// convention they are JSON, with the same field names.
//
// The ABI grows without breaking. Fields are named, and a reader ignores those
// it does not know. An operation, command, action or capability that a side
// does not know gets the error [Unsupported]. A new kind of event goes only to
// a plugin that lists the matching [Feature]. In Go, name the fields in a
// struct's literal, and give a switch on a kind a default.
//
// Each type's MarshalMsg, UnmarshalMsg and Msgsize are its MessagePack codec. A
// plugin that uses package guest never calls them.
package abi

//go:generate go tool msgp -file . -o codec_gen.go -io=false -tests=false

//msgp:tag json

// Version changes only if old plugins can no longer run. Additions do not
// change it.
const Version = 1

// An Op names what the host asks of a plugin.
type Op string

// The operations. Each uses the field of the same name in [Request] and [Reply].
// Open takes no input, so it has one only in Reply.
const (
	OpDescribe Op = "describe" // every module
	OpDecode   Op = "decode"   // adapters
	OpEncode   Op = "encode"
	OpDeliver  Op = "deliver"
	OpRender   Op = "render"
	OpStep     Op = "step" // providers
	OpOpen     Op = "open" // ledgers
	OpCommit   Op = "commit"
	OpGet      Op = "get"
	OpScan     Op = "scan"
)

// A Request is one call from the host.
type Request struct {
	Op Op `json:"op"`
	// Plugin names one of the module's plugins, of the kind that Op belongs to.
	// It is empty for describe.
	Plugin string `json:"plugin,omitempty"`
	// Config is the operator's settings for the plugin: a JSON object that has
	// passed the plugin's schema.
	Config string `json:"config,omitempty"`

	Describe *Describe `json:"describe,omitempty"`
	Decode   *Decode   `json:"decode,omitempty"`
	Encode   *Encode   `json:"encode,omitempty"`
	Deliver  *Deliver  `json:"deliver,omitempty"`
	Render   *Render   `json:"render,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	Commit   *Commit   `json:"commit,omitempty"`
	Get      *Get      `json:"get,omitempty"`
	Scan     *Scan     `json:"scan,omitempty"`
}

// A Reply answers a [Request] with Error, or with the field named by its Op.
type Reply struct {
	Error *Error `json:"error,omitempty"`

	Describe *Manifest     `json:"describe,omitempty"`
	Decode   *Decoded      `json:"decode,omitempty"`
	Encode   *ClientReply  `json:"encode,omitempty"`
	Deliver  *HTTPRequest  `json:"deliver,omitempty"`
	Render   *Rendered     `json:"render,omitempty"`
	Step     *StepResult   `json:"step,omitempty"`
	Open     *LedgerInfo   `json:"open,omitempty"`
	Commit   *CommitResult `json:"commit,omitempty"`
	Get      *Page         `json:"get,omitempty"`
	Scan     *Page         `json:"scan,omitempty"`
}

// Answers reports whether the reply has the field for op.
func (r *Reply) Answers(op Op) bool {
	switch op {
	case OpDescribe:
		return r.Describe != nil
	case OpDecode:
		return r.Decode != nil
	case OpEncode:
		return r.Encode != nil
	case OpDeliver:
		return r.Deliver != nil
	case OpRender:
		return r.Render != nil
	case OpStep:
		return r.Step != nil
	case OpOpen:
		return r.Open != nil
	case OpCommit:
		return r.Commit != nil
	case OpGet:
		return r.Get != nil
	case OpScan:
		return r.Scan != nil
	}
	return false
}

// Describe asks a module what it holds, and tells it about the host.
type Describe struct {
	ABI int `json:"abi"`
	// Features are those that the host knows.
	Features []Feature `json:"features,omitempty"`
}

// A Manifest describes a module.
type Manifest struct {
	ABI     int          `json:"abi"`
	Plugins []PluginInfo `json:"plugins"`
}

// A Feature is an optional part of the ABI.
type Feature string

// The features.
const (
	// FeatureHTTP: the adapter decodes HTTP requests, in place of MCP's.
	FeatureHTTP Feature = "http"
	// FeatureDeliver: the adapter takes the operation deliver.
	FeatureDeliver Feature = "deliver"
	// FeatureRender: the adapter takes the operation render.
	FeatureRender Feature = "render"
	// FeatureLookup: the provider's service runs a whole agent, and keeps a
	// record of it that can be read. See [RemoteCall].
	FeatureLookup Feature = "lookup"
	// FeaturePostgres: the ledger's [CapSQL] is to reach PostgreSQL, in place of SQLite.
	FeaturePostgres Feature = "postgres"
)

// A Kind is the role that a plugin plays.
type Kind string

// The kinds of plugin.
const (
	KindAdapter  Kind = "adapter"
	KindProvider Kind = "provider"
	KindLedger   Kind = "ledger"
)

// PluginInfo describes one plugin. Kind and Name together are unique in a module.
type PluginInfo struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// ConfigSchema is a JSON Schema for the plugin's config. If it is empty,
	// the plugin takes no config.
	ConfigSchema string `json:"config_schema,omitempty"`
	// Capabilities are those the plugin needs, besides log.
	Capabilities []Capability `json:"capabilities,omitempty"`
	Features     []Feature    `json:"features,omitempty"`
}
