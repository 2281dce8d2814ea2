package plugintest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/plugintest/internal/kv"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
	"github.com/holdfast/holdfast/internal/pluginentry"
	"github.com/holdfast/holdfast/plugins"
)

// instances is room for a scenario's warm instance and the few beside it, so
// that the many which serve one call each are soon freed.
const instances = 8

// A runner is a loaded module and what to do with it.
type runner struct {
	Options
	file    string // empty for a stock plugin
	sandbox *sandbox.Sandbox
	module  *sandbox.Module
	log     logTail
	newer   subject.NewerHost
}

func newRunner(ctx context.Context, opts Options) (*runner, error) {
	cfg := config.Config{Limits: opts.Limits, CacheDir: opts.CacheDir}.WithDefaults()
	opts.Limits, opts.Module = cfg.Limits, cmp.Or(opts.Module, "plugin.wasm")
	r := &runner{Options: opts}
	label, wasm, err := r.read()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOptions, err)
	}
	r.sandbox, err = sandbox.New(ctx, sandbox.Options{
		CacheDir: cfg.CacheDir, MaxFile: int64(r.Limits.PluginFile), MaxMemory: int64(r.Limits.PluginMemory),
		CallTimeout: time.Duration(r.Limits.PluginCall), MaxInstances: instances, Logger: r.log.logger(), Rewrite: r.newer.Rewrite,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOptions, err)
	}
	if r.module, err = r.sandbox.Load(ctx, label, wasm); err != nil {
		r.close()
		if ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", ErrModule, err)
		}
		return nil, err
	}
	return r, nil
}

func (r *runner) close() { _ = r.sandbox.Close(context.Background()) } // It only frees memory.

// read tells a file from a stock plugin as a host's config does.
func (r *runner) read() (label string, wasm []byte, err error) {
	if !pluginentry.IsFile(r.Module) {
		if info, err := os.Stat(r.Module); err == nil && info.IsDir() && strings.ContainsAny(r.Module, `./\`) {
			return "", nil, fmt.Errorf("%s is a directory; name the module, such as %s", r.Module, filepath.Join(r.Module, "plugin.wasm"))
		}
		return "stock", plugins.Stock(), nil
	}
	r.file = r.Module
	f, err := os.Open(r.file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("there is no %s; make it with holdfast plugin build, or name another file", r.file)
	} else if err != nil {
		return "", nil, err
	}
	defer f.Close()
	wasm, err = io.ReadAll(io.LimitReader(f, int64(r.Limits.PluginFile)+1))
	return r.file, wasm, err
}

func (r *runner) run(ctx context.Context, p *plan) (result Plugin, err error) {
	info := p.subject.Info
	result = Plugin{Kind: info.Kind, Name: info.Name, Version: info.Version, Config: p.subject.Config, Scenarios: []Scenario{}}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	p.subject.Ctx = ctx
	if info.Kind == abi.KindLedger {
		durable, err := kv.Durable(p.subject) // if it cannot open, its scenarios say why
		result.Volatile, result.Postgres = err == nil && !durable, p.subject.Database != nil
	}
	r.log.take()
	for _, part := range p.parts {
		part.feature.Run(ctx, part.chosen, p.newWorld, func(s *script.Scenario, step string, err error) {
			if unjudged, ok := errors.AsType[script.Unjudged](err); ok {
				stop(unjudged)
			}
			if scenario := r.conclude(s, step, err); ctx.Err() == nil {
				result.Scenarios = append(result.Scenarios, scenario)
				if r.Progress != nil {
					r.Progress(info.Name, scenario)
				}
			}
		})
	}
	return result, context.Cause(ctx)
}

// conclude gives a scenario's result, and readies the sandbox for the next.
func (r *runner) conclude(s *script.Scenario, step string, err error) Scenario {
	log, newer := r.log.take(), r.newer.On.Swap(false)
	result := Scenario{Name: s.Name, Source: s.Source, Status: Passed}
	if skip, ok := errors.AsType[script.Skip](err); ok {
		result.Status, result.Message = Skipped, string(skip)
	} else if err != nil {
		result.Status, result.Step, result.Message, result.Log = Failed, step, err.Error(), log
		if newer {
			result.Message += "\nif it fails only here, make it ignore the fields that it does not know, at any depth"
		}
	}
	return result
}
