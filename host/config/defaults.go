package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// Default returns the config of a host that has no config file: one sealable
// agent, "echo", which answers with its task.
func Default() Config {
	return Config{
		Providers: map[string]Provider{"echo": {Plugin: Plugin{Source: "echo"}}},
		Agents: map[string]Agent{"echo": {
			Provider:    "echo",
			Description: "Answers with the task that it was given.",
			Sealable:    true,
		}},
	}.WithDefaults()
}

// WithDefaults returns a copy of c in which each zero value has its default.
// The copy has maps and lists of its own, except inside a plugin's Config.
func (c Config) WithDefaults() Config {
	c.DataDir = cmp.Or(c.DataDir, ".holdfast")
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:7420")
	if dir, err := os.UserCacheDir(); c.CacheDir == "" && err == nil {
		c.CacheDir = filepath.Join(dir, "holdfast")
	}
	c.Ledger.Plugin = c.Ledger.withSource("sqlite")
	c.Tokens = mapValues(c.Tokens, Token.withDefaults)
	c.OAuth, c.AllowedHosts = c.OAuth.withDefaults(), slices.Clone(c.AllowedHosts)
	c.Secrets = maps.Clone(c.Secrets)
	c.Providers = mapValues(c.Providers, Provider.withDefaults)
	c.Tools = mapValues(c.Tools, Tool.withDefaults)
	c.ToolServers = mapValues(c.ToolServers, ToolServer.withDefaults)
	c.Services = mapValues(c.Services, Service.withDefaults)
	c.Agents = mapValues(c.Agents, Agent.withDefaults)
	c.Limits = c.Limits.withDefaults()
	c.Retirement = c.Retirement.withDefaults()

	adapters := map[string]Adapter{"a2a": {}, "mcp": {}, "openai": {}}
	maps.Copy(adapters, c.Adapters)
	c.Apps = c.appsWithDefaults(adapters)
	for name, a := range adapters {
		adapters[name] = a.withDefaults(name)
	}
	c.Adapters = adapters
	return c
}

func (p Plugin) withSource(source string) Plugin {
	p.Source = cmp.Or(p.Source, source)
	p.Config = maps.Clone(p.Config)
	return p
}

func (t Token) withDefaults() Token {
	t.Tenant = cmp.Or(t.Tenant, "default")
	t.Role = cmp.Or(t.Role, string(api.RoleClient))
	return t
}

func (p Provider) withDefaults() Provider {
	p.Config = maps.Clone(p.Config)
	p.Timeout = cmp.Or(p.Timeout, Duration(5*time.Minute))
	return p
}

func (t Tool) withDefaults() Tool {
	t.Effect = cmp.Or(t.Effect, "once")
	if t.Server == "" {
		t.Timeout = cmp.Or(t.Timeout, Duration(time.Minute))
		t.Schema = cmp.Or(t.Schema, `{"type":"object"}`)
	}
	return t
}

func (s ToolServer) withDefaults() ToolServer {
	s.Command, s.Env, s.SecretEnv = slices.Clone(s.Command), maps.Clone(s.Env), maps.Clone(s.SecretEnv)
	s.Timeout = cmp.Or(s.Timeout, Duration(time.Minute))
	return s
}

func (a Agent) withDefaults() Agent {
	a.Tools = slices.Clone(a.Tools)
	a.Delegates = slices.Clone(a.Delegates)
	a.Roles = new(a.Roles == nil || *a.Roles)
	a.Findings = Contract{slices.Clone(a.Findings.Types), cmp.Or(a.Findings.Max, 20)}
	a.Capabilities = slices.Clone(a.Capabilities)
	a.Exclusions = slices.Clone(a.Exclusions)
	a.RequiredContext = slices.Clone(a.RequiredContext)
	a.MaskShapes = new(a.MaskShapes == nil || *a.MaskShapes)
	a.Budget.ModelCalls = cmp.Or(a.Budget.ModelCalls, 100)
	a.Budget.ToolCalls = cmp.Or(a.Budget.ToolCalls, 1000)
	return a
}

func (l Limits) withDefaults() Limits {
	return Limits{
		RequestBody:      cmp.Or(l.RequestBody, 4*mebibyte),
		JSONDepth:        cmp.Or(l.JSONDepth, 64),
		Task:             cmp.Or(l.Task, mebibyte),
		Context:          cmp.Or(l.Context, mebibyte),
		ContextKeys:      cmp.Or(l.ContextKeys, 64),
		KeyLength:        cmp.Or(l.KeyLength, maxKeyLength),
		Admissions:       cmp.Or(l.Admissions, 16_000),
		AdmissionMemory:  cmp.Or(l.AdmissionMemory, 128*mebibyte),
		ClientHeaders:    cmp.Or(l.ClientHeaders, Duration(10*time.Second)),
		ClientBody:       cmp.Or(l.ClientBody, Duration(time.Minute)),
		ClientRead:       cmp.Or(l.ClientRead, Duration(time.Minute)),
		ClientIdle:       cmp.Or(l.ClientIdle, Duration(2*time.Minute)),
		ModelReply:       cmp.Or(l.ModelReply, 16*mebibyte),
		ToolResult:       cmp.Or(l.ToolResult, 16*mebibyte),
		PluginFile:       cmp.Or(l.PluginFile, 64*mebibyte),
		PluginMemory:     cmp.Or(l.PluginMemory, 128*mebibyte),
		PluginCall:       cmp.Or(l.PluginCall, Duration(5*time.Second)),
		PluginInstances:  cmp.Or(l.PluginInstances, 16),
		UnfinishedRuns:   cmp.Or(l.UnfinishedRuns, 100_000),
		RunningRuns:      cmp.Or(l.RunningRuns, 10_000),
		Crashes:          cmp.Or(l.Crashes, 8),
		DelegationDepth:  cmp.Or(l.DelegationDepth, 3),
		TreeRuns:         cmp.Or(l.TreeRuns, 32),
		ThreadQueue:      cmp.Or(l.ThreadQueue, 100),
		ThreadHistory:    cmp.Or(l.ThreadHistory, 16*mebibyte),
		Secret:           cmp.Or(l.Secret, 16<<10),
		Vault:            cmp.Or(l.Vault, 256<<10),
		SecretNames:      cmp.Or(l.SecretNames, 10_000),
		LeaseIdle:        cmp.Or(l.LeaseIdle, Duration(5*time.Minute)),
		LeaseLifetime:    cmp.Or(l.LeaseLifetime, Duration(time.Hour)),
		HostLease:        cmp.Or(l.HostLease, Duration(10*time.Second)),
		HostPoll:         cmp.Or(l.HostPoll, Duration(50*time.Millisecond)),
		DeliveryAttempts: cmp.Or(l.DeliveryAttempts, 20),
		ShutdownGrace:    cmp.Or(l.ShutdownGrace, Duration(5*time.Second)),
	}
}

// mapValues returns a copy of m with f applied to each value.
func mapValues[V any](m map[string]V, f func(V) V) map[string]V {
	m = maps.Clone(m)
	for k, v := range m {
		m[k] = f(v)
	}
	return m
}
