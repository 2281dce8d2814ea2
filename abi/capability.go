package abi

// A Capability is something that a plugin may ask of the host during a call.
type Capability string

// The capabilities. Each uses the field of the same name in [HostRequest] and [HostReply].
const (
	// CapLog is granted to every plugin.
	CapLog Capability = "log"
	// CapSQL reaches one database. Only a ledger is granted it.
	CapSQL Capability = "sql"
	// CapFiles reaches one directory. Only a ledger is granted it, and never
	// together with CapSQL.
	CapFiles Capability = "files"
)

// A HostRequest is a call from a plugin to the host.
type HostRequest struct {
	Capability Capability `json:"capability"`

	Log   *Log   `json:"log,omitempty"`
	SQL   *SQL   `json:"sql,omitempty"`
	Files *Files `json:"files,omitempty"`
}

// A HostReply answers a [HostRequest].
type HostReply struct {
	Error *Error `json:"error,omitempty"`

	SQL   *SQLResult   `json:"sql,omitempty"`
	Files *FilesResult `json:"files,omitempty"`
}

// Log is a line for the host's log. The host redacts it.
type Log struct {
	// Level is on the scale of log/slog: -4 debug, 0 info, 4 warn, 8 error.
	Level   int    `json:"level,omitempty"`
	Message string `json:"message"`
}

// SQL is a batch of statements, run in order.
//
// Begin opens the write transaction, which later batches of the same plugin
// call continue until one sets Commit. An error rolls it back, and so does the
// end of the plugin call. Outside it, a batch can only read: it sees one
// snapshot, and does not wait for the writer.
type SQL struct {
	Begin      bool        `json:"begin,omitempty"`
	Statements []Statement `json:"statements,omitempty"`
	// Commit returns only once the transaction is durable. After an error from
	// a batch that sets it, the outcome is unknown.
	Commit bool `json:"commit,omitempty"`
}

// A Statement is one SQL statement, run once for each row of arguments.
type Statement struct {
	Text string `json:"text"`
	// Args holds the rows of arguments end to end, each as long as the
	// statement has parameters. A statement with no parameters runs once.
	Args []Value `json:"args,omitempty"`
	// MaxBytes, if set, ends the result after the row that brings it to this size.
	MaxBytes int `json:"max_bytes,omitempty"`
}

// SQLResult has one element for each statement.
type SQLResult struct {
	Results []Rows `json:"results,omitempty"`
}

// Rows holds what all runs of a statement returned, end to end.
type Rows struct {
	Columns int     `json:"columns,omitempty"`
	Values  []Value `json:"values,omitempty"`
	// Truncated reports that MaxBytes ended the result.
	Truncated bool `json:"truncated,omitempty"`
}

// A ValueType says which field of a [Value] is in use.
type ValueType int

// The types of SQL value.
const (
	SQLNull  ValueType = 0
	SQLInt   ValueType = 1 // Int
	SQLBytes ValueType = 2 // Bytes
	SQLText  ValueType = 3 // Bytes, as UTF-8
)

// A Value is an SQL argument or result. Its field names are short because a
// commit carries thousands.
type Value struct {
	Type  ValueType `json:"t,omitempty"`
	Int   int64     `json:"i,omitempty"`
	Bytes []byte    `json:"b,omitempty"`
}
