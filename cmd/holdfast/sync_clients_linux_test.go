package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/host/api"
)

const (
	clisEnv = "HOLDFAST_TEST_CLIS"
	// isolatedEnv gives the built command to the copy of the test that has its own network.
	isolatedEnv = "HOLDFAST_TEST_ISOLATED"
)

// A realClient is a program that sync writes files for.
type realClient struct {
	name string
	// program is a pattern below node_modules.
	program string
	// setUp writes the user's own settings, and returns the arguments and variables for one turn.
	setUp func(w *workspace, home, modelURL, relay string) (args, env []string)
}

var claudeCode = realClient{
	name:    "claude",
	program: "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/claude",
	setUp: func(w *workspace, home, modelURL, relay string) (args, env []string) {
		w.write(home+"/.claude.json", `{"projects": {`+quote(w.dir)+`: {"hasTrustDialogAccepted": true}}}`)
		return []string{"--print", "Use the agent.", "--permission-mode", "default", "--allowedTools", "mcp__" + relay}, []string{
			"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=scripted",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1",
		}
	},
}

var codexCLI = realClient{
	name:    "codex",
	program: "@openai/codex-linux-*/vendor/*/bin/codex",
	setUp: func(w *workspace, home, modelURL, _ string) (args, env []string) {
		w.write(home+"/config.toml", fmt.Sprintf(`
			model = "scripted"
			model_provider = "scripted"
			model_providers.scripted = { name = "scripted", base_url = "%s/v1", wire_api = "responses" }
			projects.%s.trust_level = "trusted"
			mcp_optional_startup_grace_ms = 0
			check_for_update_on_startup = false
			analytics.enabled = false
			feedback.enabled = false
			otel.metrics_exporter = "none"
			features = { daemon_auto_start = false, daemon_updates = false, plugins = false, apps = false, shell_snapshot = false }`,
			modelURL, quote(w.dir)))
		return []string{"exec", "--skip-git-repo-check", "Use the agent."}, []string{"CODEX_HOME=" + filepath.Join(w.dir, home)}
	},
}

func TestRealClientsGetAResultThroughSyncedFiles(t *testing.T) {
	if !isolated(t) {
		return
	}
	for _, client := range []realClient{claudeCode, codexCLI} {
		t.Run(client.name+"/command", func(t *testing.T) {
			u, w := newRelayed(t)
			// The host does not open unless the client passes this on.
			w.write(defaultConfigFile, w.read(defaultConfigFile)+"[secrets.key]\nenv = 'MODEL_KEY'\n")
			w.env = []string{"MODEL_KEY=a-key-for-the-model"}
			w.run("sync", client.name, "--dir", ".")
			model := &relayModel{relay: "holdfast-described", task: "slow", onHandle: u.release}
			mentions(t, client.turn(w, model), quote(wholeAnswer))
			mentions(t, model.firstRequest, awkwardDescription)
			equal(t, "the state", w.onlyRun().State, api.Succeeded)
			equal(t, "model calls", u.modelCalls.Load(), 1)
		})
		t.Run(client.name+"/URL, with CRLF and a BOM", func(t *testing.T) {
			u, w := newRelayed(t)
			_, url := w.serve()
			w = w.withToken(w.token())
			for _, f := range decode[syncReport](t, w.run("sync", client.name, "--dir", ".", "--url", url, "--json")).Files {
				w.write(f.Path, "\ufeff"+strings.ReplaceAll(w.read(f.Path), "\n", "\r\n"))
			}
			mentions(t, client.turn(w, &relayModel{relay: "holdfast-helper", task: "slow", onHandle: u.release}), quote(wholeAnswer))
			equal(t, "model calls", u.modelCalls.Load(), 1)
		})
		t.Run(client.name+"/draining", func(t *testing.T) {
			u, w := newRelayed(t)
			relay := w.leaveDraining(client.name)
			mentions(t, client.turn(w, &relayModel{relay: relay, onHandle: u.release}), quote(wholeAnswer))
			w.onlyRun()
		})
	}
	t.Run("codex/an agent that writes needs approval, and the user's config holds", func(t *testing.T) {
		_, w := newRelayed(t)
		if err := os.Mkdir(filepath.Join(w.dir, ".codex"), 0o700); err != nil {
			t.Fatal(err)
		}
		w.write(".codex/config.toml", "developer_instructions = 'A rule of the user.'")
		w.run("sync", "codex", "--dir", ".")
		model := &relayModel{relay: "holdfast-cashier", task: "hello", onHandle: func() {}}
		mentions(t, codexCLI.turn(w, model), "approval")
		mentions(t, model.firstRequest, "A rule of the user.")
		equal(t, "runs", len(decode[api.RunPage](t, w.run("runs", "list", "--json")).Runs), 0)
	})
}

// turn runs the client once, with a scratch home and none of the developer's variables, and returns its answer.
func (c realClient) turn(w *workspace, model *relayModel) string {
	t := w.t
	t.Helper()
	const home = "home"
	cache, err := os.UserCacheDir()
	programs, _ := filepath.Glob(filepath.Join(os.Getenv(clisEnv), c.program))
	if err != nil || len(programs) != 1 || os.Mkdir(filepath.Join(w.dir, home), 0o700) != nil {
		t.Fatalf("want a cache, a home and one %s in %s; got %q and %v", c.program, clisEnv, programs, err)
	}
	server := model.serve()
	defer server.Close()
	args, env := c.setUp(w, home, server.URL, model.relay)
	ctx, cancel := context.WithTimeout(t.Context(), testPatience)
	defer cancel()
	p := &process{t: t, cmd: exec.CommandContext(ctx, programs[0], args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.dir, &p.stdout, &p.stderr
	p.cmd.Env = append(append(env, w.env...), "PATH=/usr/bin:/bin", "HOME="+filepath.Join(w.dir, home), "TMPDIR="+t.TempDir(), "XDG_CACHE_HOME="+cache)
	return p.start().exits(0, "")
}

// isolated reports true in a network namespace that has only loopback. Anywhere
// else it runs the test again in one, since the clients call out whatever they are told.
func isolated(t *testing.T) bool {
	if binary := os.Getenv(isolatedEnv); binary != "" {
		buildBinary = func() (string, error) { return binary, nil }
		if err := startLoopback(); err != nil {
			t.Fatal(err)
		}
		return true
	}
	t.Parallel()
	skip := t.Skip
	if os.Getenv("CI") == "true" {
		skip = t.Fatal
	}
	if os.Getenv(clisEnv) == "" {
		skip(clisEnv + ` is not set to the node_modules that "npm ci" makes of testdata/clis`)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), isolatedEnv+"="+builtBinary(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		skip("cannot make a network namespace: ", err)
	}
	if t.Log(string(out)); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Error("in the namespace:", err)
	}
	return false
}

func startLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so this is no new network namespace; unset %s", i.Name, isolatedEnv)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo)
}
