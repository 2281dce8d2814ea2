package steps

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/setup"
)

// The modes of fault that a scenario can meet.
const (
	modeKill      = "kill"
	modeTerminate = "terminate"
	modeFreeze    = "freeze"
	modeUpstream  = "upstream"
	modePowerCut  = "power-cut"
	modeTornWrite = "torn-write"
	modeHeldSync  = "crash-in-sync"
	modeHeldWrite = "crash-in-write"
	modeEIO       = "eio"
	modeENOSPC    = "enospc"
)

const neverStarted = "has never been started"

// server does to the server what a step says of it.
func (w *World) server(ctx context.Context, what string) error {
	switch what {
	case neverStarted:
		return nil // see [needsOf]
	case "is started":
		return w.start(ctx)
	case "is killed and started again":
		if err := w.kill(ctx); err != nil {
			return err
		}
		return w.start(ctx)
	case "is stopped with SIGTERM":
		w.down = true
		err := w.target.Stop(ctx)
		if errors.Is(err, errors.ErrUnsupported) {
			return inconclusivef("this platform has no SIGTERM")
		}
		w.modes[modeTerminate] = true
		return err
	}
	return w.crash(ctx, what)
}

func (w *World) start(ctx context.Context) error { return w.startCopy(ctx, w.instance) }

// startCopy may be called for several copies at once.
func (w *World) startCopy(ctx context.Context, c *instance) error {
	if !c.down {
		return kitErrorf("the server is already running")
	}
	own := w.next
	own.DataDir, own.Listen = c.target.DataDir, c.target.Listen
	file := filepath.Join(c.target.Dir, "setup.json")
	data, err := json.MarshalIndent(own, "", "  ")
	if err == nil {
		err = os.WriteFile(file, data, 0o600)
	}
	if err != nil {
		return kitErrorf("write the set-up: %w", err)
	}
	command, err := w.config.Command(own, c.target.Dir)
	if err != nil {
		return kitErrorf("prepare the command: %w", err)
	}
	if !w.needs.cluster { // where a start settles nothing, since the other copies live on
		w.history.Restart()
	}
	bounded, cancel := w.fault.bound(ctx, replyGrace)
	defer cancel()
	// A start that the fault has overtaken leaves a process to be killed.
	if err := c.target.Start(bounded, command, append(fixture.Environ(own, file, w.values), w.storeEnv...)); err != nil && !w.fault.struck() {
		return err
	}
	c.down = false
	return ctx.Err()
}

func (w *World) kill(ctx context.Context) error {
	w.down, w.modes[modeKill] = true, true
	f := w.fault
	err := w.target.Kill(ctx)
	if err != nil && f.excusesExit() && w.target.Exited() != nil {
		err = nil
	}
	if f != nil {
		w.fault = nil
		w.disk.Heal()
	}
	return err
}

// crash kills the server, and cuts the power if the words say so.
func (w *World) crash(ctx context.Context, how string) error {
	kept, cut := strings.CutPrefix(how, "loses power and keeps ")
	if err := w.kill(ctx); err != nil || !cut {
		return err
	}
	if w.disk == nil {
		return kitErrorf("a power cut needs the simulated disk")
	}
	keep := map[string]disk.Keep{
		"only what was synced": disk.KeepSynced, "everything": disk.KeepAll, "a random part": disk.KeepSome, "a torn write": disk.KeepTorn,
	}[kept]
	if err := w.disk.Cut(keep); err != nil {
		return kitErrorf("cut the power: %w", err)
	}
	w.modes[modePowerCut] = true
	if keep == disk.KeepTorn {
		w.modes[modeTornWrite] = true
	}
	return nil
}

func (w *World) changeSetup(agent, change string) error {
	agents := slices.Clone(w.initial.Agents)
	i := slices.IndexFunc(agents, func(a setup.Agent) bool { return a.Name == agent })
	if i < 0 {
		return kitErrorf("the set-up has no agent %q", agent)
	}
	switch change {
	case "is gone":
		agents = slices.Delete(agents, i, i+1)
	case "is not sealable":
		agents[i].Sealable = false
	case "has other instructions":
		agents[i].Instructions = "Be thorough."
	}
	w.next.Agents = agents
	return nil
}

func (w *World) changeTool(tool, change string) error {
	tools, agents := slices.Clone(w.initial.Tools), slices.Clone(w.initial.Agents)
	i := slices.IndexFunc(tools, func(t setup.Tool) bool { return t.Name == tool })
	if i < 0 {
		return kitErrorf("the set-up has no tool %q", tool)
	}
	if change == "is gone" {
		tools = slices.Delete(tools, i, i+1)
		for j, agent := range agents {
			agents[j].Tools = slices.DeleteFunc(slices.Clone(agent.Tools), func(name string) bool { return name == tool })
		}
	} else {
		tools[i].Schema = json.RawMessage(`{"type":"object","properties":{"note":{"type":"string"},"region":{"type":"string"}},"required":["region"]}`)
	}
	w.next.Tools, w.next.Agents = tools, agents
	return nil
}

func (w *World) changeRetirement(delay, expires string) error {
	if w.initial.Retirement == nil {
		return kitErrorf("only the profile holdfast has retirement")
	}
	changed := *w.initial.Retirement
	changed.Delay, changed.Expires = delay, expires
	w.next.Retirement = &changed
	return nil
}

func (w *World) changeWait(seconds int) error {
	if w.initial.MCP == nil {
		return kitErrorf("only the profile clients has calls that wait")
	}
	w.next.MCP = &setup.MCP{WaitSeconds: seconds}
	return nil
}

// moveSubject makes a caller the namesake, in another tenant, of who it was.
func (w *World) moveSubject(subject, tenant string) error {
	tokens := slices.Clone(w.initial.Tokens)
	i := slices.IndexFunc(tokens, func(t setup.Token) bool { return t.Subject == subject })
	if i < 0 {
		return kitErrorf("the set-up has no subject %q", subject)
	}
	tokens[i].Tenant = tenant
	w.next.Tokens = tokens
	maps.DeleteFunc(w.admitted, func(s scope, _ string) bool { return s.caller == subject })
	return nil
}
