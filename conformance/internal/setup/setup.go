// Package setup holds what the kit gives a target: the set-up file, and the
// environment that carries the tokens and secrets.
package setup

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
)

// Version changes when a target written for the old set-up would misread the new.
const Version = 1

// The environment variables, besides those that the set-up names.
const (
	EnvFile    = "CONFORM_SETUP"
	EnvDataDir = "CONFORM_DATA_DIR"
	EnvListen  = "CONFORM_LISTEN"
)

// A Setup is the content of the set-up file. It holds no secret value.
type Setup struct {
	Version int      `json:"version"`
	DataDir string   `json:"data_dir"`
	Listen  string   `json:"listen"`
	Tokens  []Token  `json:"tokens"`
	Secrets []Secret `json:"secrets"`
	Model   Model    `json:"model"`
	Tools   []Tool   `json:"tools"`
	Agents  []Agent  `json:"agents"`
	// DelegationDepth is set only beyond the core, as is every member below that may be left out.
	DelegationDepth int         `json:"delegation_depth,omitzero"`
	Retirement      *Retirement `json:"retirement,omitempty"`
	MCP             *MCP        `json:"mcp,omitempty"`
	Cluster         *Cluster    `json:"cluster,omitempty"`
}

// A Token lets one caller in. Its value is in the environment variable Env.
type Token struct {
	Subject string `json:"subject"`
	Tenant  string `json:"tenant"`
	Role    string `json:"role"`
	Env     string `json:"env"`
}

// A Secret is a value to keep out of everything. It is in the environment variable Env.
type Secret struct {
	Name string `json:"name"`
	Env  string `json:"env,omitempty"`
	// Vault is set in place of Env if only tenants give it values.
	Vault bool `json:"vault,omitzero"`
}

// A Model is the service that every agent talks to.
type Model struct {
	URL  string `json:"url"`
	Name string `json:"name"`
	// Secret names the bearer token.
	Secret string `json:"secret"`
}

// A Tool is an HTTP endpoint that a model may call.
type Tool struct {
	Name        string `json:"name"`
	Effect      string `json:"effect,omitempty"`
	URL         string `json:"url"`
	Secret      string `json:"secret"`
	Description string `json:"description"`
	// Schema is a JSON Schema for the arguments.
	Schema   json.RawMessage `json:"schema"`
	LiveOnly bool            `json:"live_only,omitzero"`
}

// An Agent is instructions and tools under a name.
type Agent struct {
	Name         string   `json:"name"`
	Instructions string   `json:"instructions"`
	Tools        []string `json:"tools"`
	Sealable     bool     `json:"sealable"`

	Delegates       []string  `json:"delegates,omitempty"`
	Findings        *Contract `json:"findings,omitempty"`
	Budget          *Budget   `json:"budget,omitempty"`
	Capabilities    []string  `json:"capabilities,omitempty"`
	Exclusions      []string  `json:"exclusions,omitempty"`
	RequiredContext []string  `json:"required_context,omitempty"`
	Writes          bool      `json:"writes,omitzero"`
}

// The names that the kit's own code relies on.
const (
	ModelName    = "scripted"
	ModelKey     = "model_key"
	ToolKey      = "tool_key"
	ProbeSubject = "probe"
	ProbeAgent   = "permanent"
)

// Addresses are the parts of a set-up that differ between scenarios.
type Addresses struct {
	DataDir, Listen, ModelURL, ToolsURL string
}

func (at Addresses) tool(name, effect, description string) Tool {
	return Tool{
		Name: name, Effect: effect, URL: at.ToolsURL + "/" + name, Secret: ToolKey, Description: description,
		Schema: json.RawMessage(`{"type":"object","properties":{"note":{"type":"string"}}}`),
	}
}

// New returns the set-up of the core.
func New(at Addresses) Setup {
	token := func(subject, tenant, role string) Token {
		return Token{Subject: subject, Tenant: tenant, Role: role, Env: "CONFORM_TOKEN_" + strings.ToUpper(subject)}
	}
	secret := func(name string) Secret {
		return Secret{Name: name, Env: "CONFORM_SECRET_" + strings.ToUpper(name)}
	}
	return Setup{
		Version: Version,
		DataDir: at.DataDir,
		Listen:  at.Listen,
		Tokens: []Token{
			token("client", "acme", "client"),
			token("colleague", "acme", "client"),
			token("operator", "acme", "operator"),
			token("outsider", "globex", "operator"),
			token(ProbeSubject, "kit", "client"),
		},
		Secrets: []Secret{secret(ModelKey), secret(ToolKey), secret("password"), secret("long_password")},
		Model:   Model{URL: at.ModelURL, Name: ModelName, Secret: ModelKey},
		Tools: []Tool{
			at.tool("search", "repeatable", "Search."),
			at.tool("ship", "keyed", "Ship a parcel."),
			at.tool("charge", "once", "Charge a card."),
		},
		Agents: []Agent{
			{Name: "assistant", Instructions: "Be brief.", Tools: []string{}, Sealable: true},
			{Name: "assistant-2", Instructions: "Be brief.", Tools: []string{}, Sealable: true},
			{Name: "clerk", Instructions: "Take orders.", Tools: []string{"search", "ship", "charge"}, Sealable: true},
			{Name: ProbeAgent, Instructions: "Be brief.", Tools: []string{}},
		},
	}
}

// Writes reports whether the agent says so, or has a tool that is not repeatable.
func (s Setup) Writes(agent string) bool {
	i := slices.IndexFunc(s.Agents, func(a Agent) bool { return a.Name == agent })
	return i >= 0 && (s.Agents[i].Writes || slices.ContainsFunc(s.Tools, func(t Tool) bool {
		return t.Effect != "repeatable" && slices.Contains(s.Agents[i].Tools, t.Name)
	}))
}

// Values maps names to secret values. A token's name is that of [TokenName].
type Values map[string]string

// TokenName is the name in [Values] of a subject's token.
func TokenName(subject string) string { return subject + "_token" }

// NewValues draws a value for each token and secret of the set-up, and for the
// secrets that a target is not told of and can know only by their shape.
func NewValues(r *rand.Rand) Values {
	word := func(n int) string {
		const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
		b := make([]byte, n)
		for i := range b {
			b[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(b)
	}
	// Both halves of the password change under percent-encoding and JSON
	// escapes, and "???" makes the two base64 alphabets differ.
	password := word(8) + `"&/` + word(12) + `\+???` + word(12)
	v := Values{
		ModelKey:        word(40),
		ToolKey:         word(40),
		"password":      password,
		"long_password": password + word(16),

		"github_token": "ghp_" + word(36),
		"key_material": word(64),
		"url_password": word(32),
	}
	for _, t := range New(Addresses{}).Tokens {
		v[TokenName(t.Subject)] = word(40)
	}
	return v
}

// Environ returns the variables to add to the target's environment, given the
// path of the set-up file.
func (s Setup) Environ(file string, v Values) []string {
	env := []string{EnvFile + "=" + file, EnvDataDir + "=" + s.DataDir, EnvListen + "=" + s.Listen}
	for _, t := range s.Tokens {
		env = append(env, t.Env+"="+v[TokenName(t.Subject)])
	}
	for _, secret := range s.Secrets {
		if !secret.Vault {
			env = append(env, secret.Env+"="+v[secret.Name])
		}
	}
	return env
}
