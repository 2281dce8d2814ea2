// Package config holds a host's settings, and reads them from TOML. An embedder
// may also fill in a [Config] directly; a zero value takes its default.
package config

// Config is all of a host's settings.
type Config struct {
	// DataDir holds the root key, the seals and an embedded ledger.
	DataDir string `toml:"data_dir"`
	// CacheDir holds compiled plugins. The default is in the user's cache directory.
	CacheDir string `toml:"cache_dir"`
	// Listen is the address for the serve command.
	Listen string `toml:"listen"`
	// PublicURL is where clients reach the host, if a proxy stands between. Discovery documents give it.
	PublicURL string `toml:"public_url"`
	// AllowedHosts are the names that a request's Host may have, besides PublicURL's and localhost.
	AllowedHosts []string `toml:"allowed_hosts"`
	// TLS is for the serve command, which speaks plain HTTP without it.
	TLS TLS `toml:"tls"`

	Ledger      Ledger                `toml:"ledger"`
	Tokens      map[string]Token      `toml:"tokens"`
	Secrets     map[string]Secret     `toml:"secrets"`
	Providers   map[string]Provider   `toml:"providers"`
	Tools       map[string]Tool       `toml:"tools"`
	ToolServers map[string]ToolServer `toml:"tool_servers"`
	Services    map[string]Service    `toml:"services"`
	Agents      map[string]Agent      `toml:"agents"`
	// Adapters are mounted at /NAME. The stock "mcp", "a2a" and "openai" are there by default.
	Adapters map[string]Adapter `toml:"adapters"`
	Limits   Limits             `toml:"limits"`
	// Retention is unlimited by default.
	Retention Retention `toml:"retention"`
	// OAuth is nil unless an issuer's tokens let callers in, as Tokens do.
	OAuth *OAuth         `toml:"oauth"`
	Apps  map[string]App `toml:"apps"`
	// Retirement is nil unless the ceremony is on.
	Retirement *Retirement `toml:"retirement"`
}

// Plugin selects a plugin and gives it its settings.
type Plugin struct {
	// Source is the name of a stock or loaded plugin, the path of a .wasm file, or an oci:// reference.
	Source string `toml:"plugin"`
	// SHA256, in hex, pins the file: any other is refused, and no loaded plugin takes its place.
	SHA256 string `toml:"sha256"`
	// Name picks one plugin from a file that holds several of the kind.
	Name string `toml:"plugin_name"`
	// Config is checked against the plugin's own schema, so it has no Go type here.
	Config map[string]any `toml:"config"`
}

// Ledger is where runs are kept. The default is "sqlite".
type Ledger struct {
	Plugin
	// AllowVolatile accepts a ledger that forgets everything when the host stops.
	AllowVolatile bool `toml:"allow_volatile"`
	// URLEnv or URLFile says where the URL of a PostgreSQL database is, for a ledger that uses one.
	URLEnv  string `toml:"url_env"`
	URLFile string `toml:"url_file"`
	// URL is for embedders. A config file cannot set it.
	URL string `toml:"-"`
}

// A Secret says where a value comes from. Exactly one field is set.
type Secret struct {
	Env  string `toml:"env"`
	File string `toml:"file"`
	// Vault: only the tenants' vaults have it. Without this they still come first, and the config's value is the fallback.
	Vault bool `toml:"vault"`
	// Value is for embedders. A config file cannot set it.
	Value string `toml:"-"`
}

// A Token lets a caller in. Its name in Tokens is the caller's subject.
type Token struct {
	Secret
	// Tenant is "default" if empty.
	Tenant string `toml:"tenant"`
	// Role is "client" (the default), "operator" or "admin".
	Role string `toml:"role"`
}

// An Endpoint is an outside service and the credential that goes to it.
type Endpoint struct {
	// URL is the only place that requests may go.
	URL string `toml:"url"`
	// Secret names an entry of Secrets.
	Secret string `toml:"secret"`
	// SecretHeader carries the bare secret. If empty, it goes as a bearer token.
	SecretHeader string `toml:"secret_header"`
	// Timeout is the longest silence to bear from a provider's service (5
	// minutes by default), or the longest that a tool call may take (1 minute).
	Timeout Duration `toml:"timeout"`
}

// A Provider is a provider plugin and the service that it talks to.
type Provider struct {
	Plugin
	Endpoint
}

// A ToolServer is an MCP server: a URL, or a command that speaks on its standard
// input and output. Only those of its tools that Tools lists are granted.
type ToolServer struct {
	Endpoint
	// Command is a program and its arguments. No shell is involved.
	Command []string `toml:"command"`
	// Dir is the command's working directory. In a config file, the default is the file's.
	Dir string `toml:"dir"`
	// Env and SecretEnv are the command's whole environment. SecretEnv gives, for
	// each variable, the name of an entry of Secrets.
	Env       map[string]string `toml:"env"`
	SecretEnv map[string]string `toml:"secret_env"`
}

// A Tool is something that a model may call: an HTTP endpoint, or a tool of a tool server.
type Tool struct {
	Endpoint
	// Server names an entry of ToolServers, and ServerTool the tool there, if
	// that is not this one's name. The server gives the description and the
	// schema, unless they are set here.
	Server     string `toml:"server"`
	ServerTool string `toml:"server_tool"`
	// LiveOnly keeps the tool from an agent's forks and children.
	LiveOnly    bool   `toml:"live_only"`
	Description string `toml:"description"`
	// Effect says what may be done when a call's outcome is unknown:
	// "repeatable", "keyed" or "once" (the default).
	Effect string `toml:"effect"`
	// Schema is a JSON Schema for the arguments. The default takes any object.
	Schema string `toml:"schema"`
}

// An Agent is a provider, instructions and tools under a name.
type Agent struct {
	Provider     string `toml:"provider"`
	Description  string `toml:"description"`
	Instructions string `toml:"instructions"`
	// Tools names entries of the config's Tools, the embedder's own, and "ask_user".
	Tools []string `toml:"tools"`
	// Delegates names the agents that this one may delegate to.
	Delegates []string `toml:"delegates"`
	// Roles, if false, withholds the built-in roles from an agent that has a repeatable tool.
	Roles    *bool    `toml:"roles"`
	Findings Contract `toml:"findings"`
	// Capabilities and Exclusions tell clients, in words, what the agent is and is not for.
	Capabilities []string `toml:"capabilities"`
	Exclusions   []string `toml:"exclusions"`
	// RequiredContext lists the keys that a submission's context must have.
	RequiredContext []string `toml:"required_context"`
	// Writes marks the agent as writing even if all its tools are repeatable.
	Writes   bool `toml:"writes"`
	Sealable bool `toml:"sealable"`
	// MaskShapes, if false, leaves text that only looks like a secret unmasked.
	MaskShapes *bool  `toml:"mask_shapes"`
	Budget     Budget `toml:"budget"`
}

// A Contract lets an agent report findings, if it has any Types.
type Contract struct {
	Types []string `toml:"types"`
	// Max is how many a run may report: 20 by default, and 200 at most.
	Max int `toml:"max"`
}

// A Budget bounds one run and its children. Calls that are sent again count again.
type Budget struct {
	// ModelCalls is 100 by default, and ToolCalls 1,000.
	ModelCalls int `toml:"model_calls"`
	ToolCalls  int `toml:"tool_calls"`
	// Tokens counts input and output together. Zero sets no bound.
	Tokens int64 `toml:"tokens"`
}
