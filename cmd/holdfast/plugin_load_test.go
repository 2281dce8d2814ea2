package main

import (
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/plugins"
)

func TestPluginLoadListAndUnload(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "[providers.p]\nplugin = 'echo'\n[agents.a]\nprovider = 'p'\n")
	w.write("all.wasm", string(plugins.Stock()))
	w.write("text.wasm", "no module")
	server, _ := w.serve()

	mentions(t, w.run("plugin", "inspect", "all.wasm"), "sha256:", "ledger sqlite", "wants: sql", "features: http, deliver", "provider openai")
	w.start("plugin", "inspect", "text.wasm").exits(exitUsage, "text.wasm: the file is not WebAssembly")
	w.start("plugin", "load", "text.wasm").exits(exitUsage, "nothing has changed")
	w.start("plugin", "load", ".").exits(exitUsage, "plugin.wasm")
	w.start("plugin", "load", "all.wasm", "--sha256", strings.Repeat("0", 64)).exits(exitUsage, "the pin is 000")
	w.start("plugin", "load", "all.wasm", "--sha256", "").exits(exitUsage, "--sha256 is empty")
	mentions(t, w.run("plugin", "load", "all.wasm"), "providers.p", "adapters.mcp", `nothing, until the config has plugin = "openai"`)

	sourceOfEcho := func() string {
		for _, p := range decode[api.PluginList](t, w.run("plugin", "list", "--json")).Plugins {
			if p.Name == "echo" && len(p.Serves) > 0 {
				return p.Source
			}
		}
		return ""
	}
	server.kill()
	equal(t, "the source after a restart", sourceOfEcho(), api.SourceLoaded)
	equal(t, "the answer", w.run("run", "hello"), "hello\n")
	w.run("plugin", "unload", "echo")
	equal(t, "the source after the unload", sourceOfEcho(), api.SourceStock)
	w.start("plugin", "unload", "echo").exits(exitUsage, "plugin list")
}

func TestHangUpReloadsTheConfig(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	t.Parallel()
	const config = "[providers.p]\nplugin = 'echo'\n[agents.a]\nprovider = 'p'\n"
	w := newWorkspace(t, config)
	server, _ := w.serve()
	reload := func(config, outcome string) {
		w.write(defaultConfigFile, config)
		if err := server.cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		server.prints(&server.stderr, outcome)
	}

	reload(config+"[agents.b]\nprovider = 'p'\n", "reloaded the config")
	equal(t, "the new agent's answer", w.run("run", "--agent", "b", "hello"), "hello\n")
	reload(config+"[agents.c]\nprovidr = 'p'\n", "the old one still serves.*providr")
	w.write(defaultConfigFile, config)
	equal(t, "its answer after a bad reload", w.run("run", "--agent", "b", "again"), "again\n")
}
