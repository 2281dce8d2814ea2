package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/effect"
	"github.com/holdfast/holdfast/host/internal/keyring"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
	"github.com/holdfast/holdfast/host/internal/vault"
)

const (
	simSecret = "correct-horse-battery"
	simSlots  = 3
	simPoll   = 500 * time.Millisecond
	simLease  = 10 * time.Second
)

// A sim is the real service, engine, state machine and store, between a faulty
// disk and a model and tools that answer only when the test says so.
type sim struct {
	t    *testing.T
	rand *rand.Rand
	disk *ledgertest.Disk
	dir  *sealDir
	host *simHost
	// judge is guarded by mu, as is waiting.
	mu      sync.Mutex
	judge   judge
	waiting []*upstreamCall
	trace   []string
	// authorize and admit are the hooks of the next host.
	authorize func(context.Context, api.Access) error
	admit     func(context.Context, api.Caller, api.Submission) error
	retention config.Retention
	standby   bool
}

// A simHost is one life of the host.
type simHost struct {
	*Service
	ledger *ledgertest.Ledger
	store  *store.Store
	plugin *simPlugin
	dir    *sealDir
}

// A simPlugin only counts its holders. The model is played by the test.
type simPlugin struct {
	effect.Plugin
	holders atomic.Int64
}

func (*simPlugin) Name() string                { return "sim" }
func (*simPlugin) Digest() string              { return "sha256:0" }
func (*simPlugin) Ready(context.Context) error { return nil }
func (p *simPlugin) Retain() bool              { return p.holders.Add(1) > 0 }
func (p *simPlugin) Release()                  { p.holders.Add(-1) }

// An upstreamCall is a model or tool call that waits for the test's answer.
type upstreamCall struct {
	ctx context.Context
	// One of these is set.
	turn   *abi.Turn
	tool   *effect.ToolCall
	answer chan answer
}

type answer struct {
	kind string
	// calls have only a name and arguments.
	calls []abi.Part
}

type sealDir struct {
	path   string
	broken bool
}

func (d *sealDir) Path(name string) string { return filepath.Join(d.path, name) }

func (d *sealDir) Replace(name string, contents []byte) error {
	if d.broken {
		return errors.New("injected fault")
	}
	return os.WriteFile(d.Path(name), contents, 0o600)
}

func newSim(t *testing.T, seed uint64, seen coverage) *sim {
	s := newHostlessSim(t, seed, seen)
	s.start()
	return s
}

func newHostlessSim(t *testing.T, seed uint64, seen coverage) *sim {
	s := &sim{t: t, rand: rand.New(rand.NewPCG(seed, 0)), disk: ledgertest.New(), dir: &sealDir{path: t.TempDir()}}
	s.judge = newJudge(t, seen)
	s.disk.Observe = observer(s)
	t.Cleanup(func() {
		s.crash()
		if t.Failed() {
			t.Logf("seed %d did:\n%s", seed, strings.Join(s.trace, "\n"))
		}
	})
	return s
}

func (s *sim) logf(format string, args ...any) {
	s.trace = append(s.trace, fmt.Sprintf(format, args...))
}

// with runs f with the judge to itself.
func (s *sim) with(f func(*judge)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(&s.judge)
}

// start brings a host up, as often as faults make it take.
func (s *sim) start() {
	s.disk.SetFull(false)
	s.dir.broken = false
	for s.host == nil {
		if err := s.tryStart(); err != nil && !strings.Contains(err.Error(), "injected fault") {
			s.t.Fatalf("the host cannot start: %v", err)
		}
	}
}

func (s *sim) tryStart() (err error) {
	h := &simHost{ledger: s.disk.Connect(), plugin: new(simPlugin), dir: s.dir}
	log := slog.New(slog.DiscardHandler)
	key := func(bool) (store.Root, error) { return keyring.Of(bytes.Repeat([]byte{7}, 32)), nil }
	if h.store, err = store.Open(context.Background(), h.ledger, key, log); err != nil {
		return err
	}

	cfg := config.Config{Limits: config.Limits{RunningRuns: simSlots, UnfinishedRuns: 8, ThreadQueue: 3, HostPoll: config.Duration(simPoll)}}
	agent := config.Agent{Provider: "model", Sealable: true, Tools: []string{"ask_user"}, Findings: config.Contract{Types: []string{"fact"}}}
	tools := map[string]catalog.Tool{}
	for _, class := range []string{"repeatable", "keyed", "once"} {
		agent.Tools = append(agent.Tools, class)
		tools[class] = catalog.Tool{
			Tool: abi.Tool{Schema: `{"type":"object"}`}, Class: run.Class(class),
			Call: func(ctx context.Context, call effect.ToolCall) effect.ToolOutcome { return s.tool(ctx, class, call) },
		}
	}
	agent.Delegates = []string{"b", "c"}
	cfg.Agents = map[string]config.Agent{"a": agent, "b": agent, "c": agent}
	cfg.Providers = map[string]config.Provider{"model": {Plugin: config.Plugin{Source: "sim"}}}
	if cfg = cfg.WithDefaults(); s.standby {
		cfg.Limits.RunningRuns = 0
	}
	secrets := redact.NewSource(simSecret)
	model := func(ctx context.Context, _ effect.Plugin, call effect.ModelCall) (effect.Reply, error) {
		return s.model(ctx, call)
	}
	agents := catalog.New(catalog.Parts{
		Config: cfg, Providers: map[string]catalog.Provider{"model": {Plugin: h.plugin, Call: model}}, Tools: tools, Secrets: secrets, Added: new(catalog.Added),
	})
	live := &catalog.Live{Pin: func(*run.Origin, *run.Policy) catalog.Plugin { h.plugin.Retain(); return h.plugin }}
	live.Swap(agents)
	defer func() {
		if err != nil {
			h.ledger.Kill()
			h.store.Close(context.Background())
			synctest.Wait()
		}
	}()
	root, _ := key(false)
	kept, err := vault.Open(context.Background(), vault.Options{Store: h.store, Root: root, Dir: s.dir, Masks: secrets, Limits: cfg.Limits, Logger: log})
	if err != nil {
		return err
	}
	h.Service, err = Start(context.Background(), Options{
		Store: h.store, Vault: kept, Catalog: live, Dir: s.dir, Limits: cfg.Limits, Secrets: secrets, Logger: log,
		Authorize: s.authorize, Admit: s.admit, Retention: s.retention,
	})
	if err == nil {
		s.host = h
	}
	return err
}

// crash leaves the host no chance to write anything more.
func (s *sim) crash() {
	if s.host != nil {
		s.host.ledger.Kill()
		s.stop(0)
	}
}

func (s *sim) stop(grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	s.host.Close(ctx)
	leaving, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	s.host.Leave(leaving)
	s.host.store.Close(context.Background())
	s.host.ledger.Kill()
	s.host = nil
	synctest.Wait()
}

// await parks an upstream call until the test answers it or the host drops it.
func (s *sim) await(ctx context.Context, turn *abi.Turn, tool *effect.ToolCall) (answer, bool) {
	call := &upstreamCall{ctx, turn, tool, make(chan answer, 1)}
	s.with(func(*judge) { s.waiting = append(s.waiting, call) })
	select {
	case a := <-call.answer:
		return a, true
	case <-ctx.Done():
		return answer{}, false
	}
}
