package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// absentTool is one that no server has. A host can complain of that only once the
// server has listed its tools, which tells a server that works from one that does not.
const absentTool = "holdfast-doctor-absent-tool"

func (d *diagnosis) examineToolServers(ctx context.Context, cfg config.Config) {
	if len(cfg.ToolServers) == 0 {
		return
	}
	servers, tools := slices.Sorted(maps.Keys(cfg.ToolServers)), map[string]config.Tool{}
	maps.Copy(tools, cfg.Tools)
	standIn := func(server int) string { return fmt.Sprintf("%s-%d", absentTool, server) }
	for i, server := range servers {
		tools[standIn(i)] = config.Tool{Server: server, ServerTool: absentTool}
	}
	output := &serverOutput{lines: map[string][]string{}}
	obstacles, err := tryTools(ctx, cfg, tools, slog.New(slog.NewJSONHandler(output, nil)))
	if err != nil {
		d.note("tools", err, "")
		return
	}

	for i, server := range servers {
		cause := strings.TrimPrefix(obstacles[standIn(i)], fmt.Sprintf("tool %q cannot be used: ", standIn(i)))
		if !strings.Contains(cause, absentTool) {
			d.note("tools", errors.New(cause+output.of(server)), "")
			continue
		}
		var problems []error
		taken := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Tools)), func(name string) bool { return cfg.Tools[name].Server != server })
		for _, name := range taken {
			if obstacles[name] != "" {
				problems = append(problems, errors.New(obstacles[name]))
			}
		}
		d.note("tools", errors.Join(problems...), "tool server %q answers, and has the tools that the config takes from it: %d", server, len(taken))
	}
}

// tryTools starts a config's tool servers for a scratch host, which has no runs,
// and says why each tool cannot be used. A host tells that only of an agent, so each tool gets one.
func tryTools(ctx context.Context, cfg config.Config, tools map[string]config.Tool, log *slog.Logger) (map[string]string, error) {
	probe := config.Config{
		CacheDir: cfg.CacheDir, Limits: cfg.Limits, Tokens: cfg.Tokens, Secrets: cfg.Secrets, ToolServers: cfg.ToolServers,
		Providers: config.Default().Providers, Tools: tools, Agents: map[string]config.Agent{},
	}
	for name := range tools {
		probe.Agents[name] = config.Agent{Provider: "echo", Tools: []string{name}}
	}
	obstacles := map[string]string{}
	return obstacles, withScratchHost(ctx, probe, host.Options{Logger: log}, func(h *host.Host) error {
		client := h.As(api.Caller{Tenant: defaultTenant, Subject: localSubject, Role: api.RoleClient})
		for name := range tools {
			agent, err := client.Agent(ctx, name)
			if err != nil {
				return err
			}
			obstacles[name] = agent.Unavailable
		}
		return nil
	})
}

// A serverOutput picks, from a host's log in JSON, the first lines that each tool server wrote to standard error.
type serverOutput struct {
	mu    sync.Mutex
	lines map[string][]string
}

func (o *serverOutput) Write(record []byte) (int, error) {
	const most = 20
	var r struct {
		Server string `json:"tool_server"`
		Line   string `json:"line"`
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	// A server that is started again says the same again.
	if json.Unmarshal(record, &r) == nil && r.Line != "" && len(o.lines[r.Server]) < most && !slices.Contains(o.lines[r.Server], r.Line) {
		o.lines[r.Server] = append(o.lines[r.Server], r.Line)
	}
	return len(record), nil
}

func (o *serverOutput) of(server string) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(append([]string{""}, o.lines[server]...), "\n| ")
}
