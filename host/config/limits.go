package config

import "time"

// Limits bound what a request, an upstream service or a plugin may cost. The
// comments give the defaults.
type Limits struct {
	RequestBody Size `toml:"request_body"` // 4 MiB
	JSONDepth   int  `toml:"json_depth"`   // 64
	Task        Size `toml:"task"`         // 1 MiB
	Context     Size `toml:"context"`      // 1 MiB
	ContextKeys int  `toml:"context_keys"` // 64
	KeyLength   int  `toml:"key_length"`   // 255

	// Admissions is how many new runs may be on their way into the ledger. AdmissionMemory
	// bounds their text, and apart from that the large bodies that are being read.
	// No tenant gets all of either.
	Admissions      int  `toml:"admissions"`       // 16,000
	AdmissionMemory Size `toml:"admission_memory"` // 128 MiB

	// A client has ClientHeaders to send a request's head, ClientBody to send its body, and
	// ClientRead to take each 64 KiB of a reply. An unused connection is closed after
	// ClientIdle. The first and the last are for the serve command.
	ClientHeaders Duration `toml:"client_headers"` // 10 s
	ClientBody    Duration `toml:"client_body"`    // 1 min
	ClientRead    Duration `toml:"client_read"`    // 1 min
	ClientIdle    Duration `toml:"client_idle"`    // 2 min

	ModelReply Size `toml:"model_reply"` // 16 MiB
	ToolResult Size `toml:"tool_result"` // 16 MiB

	PluginFile   Size     `toml:"plugin_file"`   // 64 MiB
	PluginMemory Size     `toml:"plugin_memory"` // 128 MiB
	PluginCall   Duration `toml:"plugin_call"`   // 5 s
	// PluginInstances caps the live instances of all adapters and providers.
	PluginInstances int `toml:"plugin_instances"` // 16

	// UnfinishedRuns is for each tenant, and like RunningRuns it counts a run with
	// all its children as one. Past it, submissions are refused.
	UnfinishedRuns int `toml:"unfinished_runs"` // 100,000
	// RunningRuns is for the host. Past it, runs are queued.
	RunningRuns int `toml:"running_runs"` // 10,000
	// Crashes is how many crashes a run survives at one step, at least 5.
	Crashes int `toml:"crashes"` // 8

	// DelegationDepth is how far below a submitted run its children may reach, and
	// TreeRuns how many of them all may be unfinished at once.
	DelegationDepth int `toml:"delegation_depth"` // 3
	TreeRuns        int `toml:"tree_runs"`        // 32
	// ThreadQueue is how many runs may wait in one thread, and ThreadHistory how
	// much of its past a run may begin with.
	ThreadQueue   int  `toml:"thread_queue"`   // 100
	ThreadHistory Size `toml:"thread_history"` // 16 MiB

	// Secret is for one secret's values, and Vault for all of a tenant's. SecretNames counts deleted ones too.
	Secret      Size `toml:"secret"`       // 16 KiB
	Vault       Size `toml:"vault"`        // 256 KiB
	SecretNames int  `toml:"secret_names"` // 10,000

	// A lease ends LeaseIdle after its last use, and LeaseLifetime after it was taken.
	LeaseIdle     Duration `toml:"lease_idle"`     // 5 min
	LeaseLifetime Duration `toml:"lease_lifetime"` // 1 h

	// DeliveryAttempts is how often a result is sent to a webhook's client before the host gives up.
	DeliveryAttempts int `toml:"delivery_attempts"` // 20

	// On a shared ledger, a host that is silent for HostLease loses its runs, and each looks for news every HostPoll.
	HostLease Duration `toml:"host_lease"` // 10 s
	HostPoll  Duration `toml:"host_poll"`  // 50 ms

	ShutdownGrace Duration `toml:"shutdown_grace"` // 5 s
}

const (
	maxKeyLength = 255
	minCrashes   = 5
	maxFindings  = 200
	minHostLease = Duration(500 * time.Millisecond)
	// maxPluginMemory is all that a 32-bit module can address.
	maxPluginMemory = 4 * gibibyte
)
