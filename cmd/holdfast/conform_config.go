package main

import (
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/holdfast/holdfast/conformance/setup"
	"github.com/holdfast/holdfast/host/config"
)

// conformConfig is the part of a config file that the suite's set-up fills in.
// Encoding a whole config.Config would spell out every zero value as well.
type (
	conformConfig struct {
		DataDir    string                     `toml:"data_dir"`
		Listen     string                     `toml:"listen"`
		Tokens     map[string]conformToken    `toml:"tokens"`
		Secrets    map[string]conformSecret   `toml:"secrets"`
		Providers  map[string]conformProvider `toml:"providers"`
		Tools      map[string]conformTool     `toml:"tools"`
		Agents     map[string]conformAgent    `toml:"agents"`
		Adapters   map[string]conformAdapter  `toml:"adapters,omitempty"`
		Limits     conformLimits              `toml:"limits,omitempty"`
		Retirement *conformRetirement         `toml:"retirement,omitempty"`
		Ledger     *conformLedger             `toml:"ledger,omitempty"`
	}
	conformLedger struct {
		Plugin string `toml:"plugin"`
		URLEnv string `toml:"url_env"`
	}
	conformAdapter struct {
		Config map[string]int `toml:"config"`
	}
	conformRetirement struct {
		Delay     string `toml:"delay"`
		Expires   string `toml:"expires"`
		HealthURL string `toml:"health_url"`
		NotifyURL string `toml:"notify_url"`
	}
	conformLimits struct {
		DelegationDepth int    `toml:"delegation_depth,omitempty"`
		HostLease       string `toml:"host_lease,omitempty"`
	}
	conformToken struct {
		Env    string `toml:"env"`
		Tenant string `toml:"tenant"`
		Role   string `toml:"role"`
	}
	conformSecret struct {
		Env   string `toml:"env,omitempty"`
		Vault bool   `toml:"vault,omitempty"`
	}
	conformProvider struct {
		Plugin string            `toml:"plugin"`
		URL    string            `toml:"url"`
		Secret string            `toml:"secret"`
		Config map[string]string `toml:"config"`
	}
	conformTool struct {
		URL         string `toml:"url"`
		Secret      string `toml:"secret"`
		Description string `toml:"description"`
		Effect      string `toml:"effect,omitempty"`
		Schema      string `toml:"schema"`
		LiveOnly    bool   `toml:"live_only,omitempty"`
	}
	conformAgent struct {
		Provider     string   `toml:"provider"`
		Instructions string   `toml:"instructions"`
		Tools        []string `toml:"tools"`
		Sealable     bool     `toml:"sealable"`

		Delegates       []string         `toml:"delegates,omitempty"`
		Findings        *config.Contract `toml:"findings,omitempty"`
		Budget          *config.Budget   `toml:"budget,omitempty"`
		Capabilities    []string         `toml:"capabilities,omitempty"`
		Exclusions      []string         `toml:"exclusions,omitempty"`
		RequiredContext []string         `toml:"required_context,omitempty"`
		Writes          bool             `toml:"writes,omitempty"`
	}
)

// writeConformConfig turns the suite's set-up into a config file in dir, and
// returns the arguments that make serve read it.
func writeConformConfig(s setup.Setup, dir string) ([]string, error) {
	const provider = "model"
	c := conformConfig{
		DataDir: s.DataDir,
		Listen:  s.Listen,
		Tokens:  map[string]conformToken{},
		Secrets: map[string]conformSecret{},
		Providers: map[string]conformProvider{provider: {
			Plugin: "openai", URL: s.Model.URL, Secret: s.Model.Secret, Config: map[string]string{"model": s.Model.Name},
		}},
		Tools:      map[string]conformTool{},
		Agents:     map[string]conformAgent{},
		Limits:     conformLimits{DelegationDepth: s.DelegationDepth},
		Retirement: (*conformRetirement)(s.Retirement),
	}
	if s.Cluster != nil {
		c.Ledger = &conformLedger{Plugin: "postgres", URLEnv: conformURLEnv}
		c.Limits.HostLease = conformLease(s.Cluster.TakeoverSeconds).String()
	}
	if s.MCP != nil {
		c.Adapters = map[string]conformAdapter{"mcp": {Config: map[string]int{"wait_seconds": s.MCP.WaitSeconds}}}
	}
	for _, t := range s.Tokens {
		c.Tokens[t.Subject] = conformToken{Env: t.Env, Tenant: t.Tenant, Role: t.Role}
	}
	for _, secret := range s.Secrets {
		c.Secrets[secret.Name] = conformSecret{Env: secret.Env, Vault: secret.Vault}
	}
	for _, t := range s.Tools {
		c.Tools[t.Name] = conformTool{
			URL: t.URL, Secret: t.Secret, Description: t.Description, Effect: t.Effect, Schema: string(t.Schema), LiveOnly: t.LiveOnly,
		}
	}
	for _, a := range s.Agents {
		agent := conformAgent{
			Provider: provider, Instructions: a.Instructions, Tools: a.Tools, Sealable: a.Sealable,
			Delegates: a.Delegates, Findings: (*config.Contract)(a.Findings),
			Capabilities: a.Capabilities, Exclusions: a.Exclusions, RequiredContext: a.RequiredContext, Writes: a.Writes,
		}
		if a.Budget != nil {
			agent.Budget = &config.Budget{ModelCalls: a.Budget.ModelCalls, ToolCalls: a.Budget.ToolCalls}
		}
		c.Agents[a.Name] = agent
	}
	data, err := toml.Marshal(c)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "holdfast.toml")
	return []string{"--config", path}, os.WriteFile(path, data, 0o600)
}
