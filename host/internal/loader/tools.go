package loader

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/egress"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/toolserver"
)

// serverWait is how long a start or a reload waits for a tool server. One that
// is slower joins when it is ready.
const serverWait = 30 * time.Second

// A toolServer is a running one, and the settings that it was started with.
type toolServer struct {
	*toolserver.Server
	settings toolserver.Options
}

type toolServers map[string]*toolServer

// startServers returns a setup's tool servers. It keeps those whose settings have not changed.
func (l *Loader) startServers(ctx context.Context, s *setup) toolServers {
	servers := toolServers{}
	if l.Standby || l.closing.Err() != nil {
		return servers
	}
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	defer context.AfterFunc(l.closing, cancel)()
	var starting sync.WaitGroup
	for name, c := range s.cfg.ToolServers {
		settings := s.serverSettings(name, c)
		if running := l.state.servers[name]; running != nil && reflect.DeepEqual(running.settings, settings) {
			servers[name] = running
			continue
		}
		server := &toolServer{settings: settings}
		settings.Secrets, settings.Logger, settings.Changed = l.secrets, l.log, l.rebuild
		servers[name] = server
		starting.Go(func() {
			server.Server = toolserver.Start(ctx, settings)
			l.stopping.Go(func() {
				select {
				case <-l.closing.Done():
					server.Close(l.closed)
				case <-server.Done():
				}
			})
		})
	}
	starting.Wait()
	return servers
}

func (s *setup) serverSettings(name string, c config.ToolServer) toolserver.Options {
	var env []string
	for variable, value := range c.Env {
		env = append(env, variable+"="+value)
	}
	for variable, secret := range c.SecretEnv {
		env = append(env, variable+"="+s.secrets[secret])
	}
	slices.Sort(env)
	return toolserver.Options{
		Name: name, Command: c.Command, Dir: c.Dir, Env: env,
		URL: c.URL, Credential: s.secrets[c.Secret], CredentialHeader: c.SecretHeader,
		Timeout: time.Duration(c.Timeout), MaxResult: int64(s.cfg.Limits.ToolResult),
	}
}

func (servers toolServers) retireAllBut(kept toolServers) {
	for name, server := range servers {
		if kept[name] != server {
			server.Retire()
		}
	}
}

// stopServers gives them half of the time that is left to stop by themselves.
func (l *Loader) stopServers(ctx context.Context) {
	l.beginClose()
	defer l.endClose()
	if deadline, ok := ctx.Deadline(); ok {
		defer time.AfterFunc(time.Until(deadline)/2, l.endClose).Stop()
	}
	// A change that is under way may yet start one.
	if unlock, err := l.changing.Lock(ctx, ""); err == nil {
		l.stopping.Wait()
		unlock()
	}
}

// rebuild brings the catalog up to date with what the tool servers now list.
func (l *Loader) rebuild() {
	err := l.exclusively(l.closing, func() error { return l.change(l.closing, l.state.setup, l.state.loaded) })
	if err != nil && l.closing.Err() == nil {
		l.log.Error("a tool server's tools have changed, and the host still has the old list; reload the config", "error", err)
	}
}

func (b *build) addTools() error {
	maps.Copy(b.parts.Tools, b.GoTools)
	for name, t := range b.setup.cfg.Tools {
		tool := catalog.Tool{Tool: abi.Tool{Description: t.Description, Schema: t.Schema}, Class: run.Class(t.Effect), LiveOnly: t.LiveOnly}
		if t.Server != "" {
			b.parts.Tools[name] = b.servers[t.Server].complete(tool, t.Server, cmp.Or(t.ServerTool, name))
			continue
		}
		to, err := b.endpoint(t.Endpoint)
		if err != nil {
			return fmt.Errorf("tools.%s: %w", name, err)
		}
		tool.Secret, tool.Call = t.Secret, (&effect.Tool{Endpoint: to, MaxResult: int64(b.setup.cfg.Limits.ToolResult)}).Call
		b.parts.Tools[name] = tool
	}
	return nil
}

func (b *build) addServices() (err error) {
	b.parts.Services = map[string]*egress.Endpoint{}
	for name, s := range b.setup.cfg.Services {
		if b.parts.Services[name], err = b.endpoint(s.Endpoint); err != nil {
			return fmt.Errorf("services.%s: %w", name, err)
		}
	}
	return nil
}

// complete adds what the server says of a tool to what the config says.
func (s *toolServer) complete(tool catalog.Tool, server, name string) catalog.Tool {
	if s == nil {
		tool.Missing = "the host is on standby or closing, and starts no tool server"
		return tool
	}
	listed, err := s.Tools()
	if err != nil {
		tool.Missing = err.Error()
		return tool
	}
	i := slices.IndexFunc(listed, func(t toolserver.Tool) bool { return t.Name == name })
	if i < 0 {
		var names []string
		for _, t := range listed[:min(len(listed), 30)] {
			names = append(names, t.Name)
		}
		tool.Missing = fmt.Sprintf("tool server %q has no tool %q; set server_tool to one that it has, such as %q", server, name, names)
		return tool
	}
	tool.Description, tool.Schema = cmp.Or(tool.Description, listed[i].Description), cmp.Or(tool.Schema, listed[i].Schema)
	// A server can make a class stricter, and never looser.
	if listed[i].Writes && tool.Class == run.Repeatable {
		tool.Class = run.Once
	}
	tool.Call = func(ctx context.Context, call effect.ToolCall) effect.ToolOutcome { return s.Call(ctx, name, call) }
	return tool
}
