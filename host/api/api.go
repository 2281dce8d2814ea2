// Package api holds the data that Holdfast's Go API and HTTP routes exchange.
// The JSON tags are the wire format.
//
// Later versions may add fields to any struct, and values to any set of
// constants. So name the fields in a literal, and give a switch a default.
package api

// A Role is how much a caller may do.
type Role string

// The roles. Each may do all that the one before it may.
const (
	RoleClient   Role = "client"   // its own runs
	RoleOperator Role = "operator" // all of its tenant's runs, and seals, forks and resolutions
	RoleAdmin    Role = "admin"    // also the host's plugins, which all tenants share
)

// A Caller is who a request is from.
type Caller struct {
	Tenant  string `json:"tenant"`
	Subject string `json:"subject"`
	Role    Role   `json:"role"`
	// ByToken is set if the caller is the config's token named Subject, or a user of its
	// OAuth issuer. Its runs pause if the operator withdraws that token or issuer.
	ByToken bool `json:"-"`
}

// An Action is something that a caller needs authority for.
type Action string

// The actions.
const (
	ActionSubmit  Action = "submit"
	ActionRead    Action = "read" // checked when output is released, after any wait
	ActionCancel  Action = "cancel"
	ActionPause   Action = "pause"
	ActionResume  Action = "resume" // with or without an answer
	ActionResolve Action = "resolve"
	ActionSeal    Action = "seal"
	ActionFork    Action = "fork"
	// ActionDelete is deleting a run.
	ActionDelete Action = "delete"
	// ActionThread is making or changing a thread. To end its runs takes ActionCancel.
	ActionThread Action = "thread"
	// ActionPlugins is listing, loading or unloading plugins over HTTP.
	ActionPlugins Action = "plugins"
	// ActionSecrets is setting, deleting or describing secrets. Nothing reads a value.
	ActionSecrets Action = "secrets"
	// ActionRotate is for the tenant's key, and ActionRotateRoot for the host's.
	ActionRotate     Action = "rotate"
	ActionRotateRoot Action = "rotate_root"
	// ActionShred is destroying the tenant's vault.
	ActionShred Action = "shred"
	// ActionBackup is taking a copy of every tenant's data.
	ActionBackup Action = "backup"
	// ActionMetrics is reading the host's metrics, which sum up all tenants.
	ActionMetrics Action = "metrics"
	// ActionRevoke takes a resource from a run. ActionReinstate is for a resume to give it back.
	ActionRevoke    Action = "revoke"
	ActionReinstate Action = "reinstate"
	// ActionEffect is checked before each model or tool call, for the caller
	// who submitted the run.
	ActionEffect Action = "effect"
)

// An Access is one question of authority.
type Access struct {
	Caller Caller
	Action Action
	Agent  string
	// RunID is set if the action is on a run that exists.
	RunID string
	// Thread is the id of the thread that is acted on, or that the run or its root is in.
	Thread string
	// Tool is set for an effect that is a tool call.
	Tool string
	// Secret is set if the action is on one secret.
	Secret string
	// Resource is set for a revocation or its lifting, and for an effect that is a Go tool's taking of a lease.
	Resource Resource
}

// An Origin says which run a tool or a hook is called for. It comes from the
// host's records, and nothing that a model writes can change it.
type Origin struct {
	// Caller submitted the run, or the root.
	Caller Caller
	Agent  string
	RunID  string
	// RootID is the submitted run that this one works for, or else RunID.
	RootID string
}
