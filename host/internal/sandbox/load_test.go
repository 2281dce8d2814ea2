package sandbox

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestLoadRefuses(t *testing.T) {
	good := stub{}.Wasm()
	twin := abi.PluginInfo{Kind: abi.KindLedger, Name: "twin"}
	for name, c := range map[string]struct {
		wasm []byte
		want string
	}{
		"empty":             {nil, "not WebAssembly"},
		"native program":    {[]byte("\x7fELF\x02\x01\x01"), "GOOS=wasip1"},
		"truncated":         {good[:len(good)/2], "not a valid WebAssembly"},
		"component":         {[]byte("\x00asm\x0d\x00\x01\x00"), "core module"},
		"oversized":         {slices.Concat(good, make([]byte, 1<<20)), "limits.plugin_file (1 MiB)"},
		"no exports":        {stub{ExportCall: "other"}.Wasm(), "not a Holdfast plugin"},
		"command":           {stub{ExportStart: "_start"}.Wasm(), "-buildmode=c-shared"},
		"unknown module":    {stub{ImportModule: "env", ImportName: "system"}.Wasm(), "imports env.system"},
		"unknown function":  {stub{ImportName: "call2"}.Wasm(), `"call2" is not exported`},
		"other convention":  {stub{ExportCall: extismCall}.Wasm(), "imports holdfast.call"},
		"unknown to Extism": {stub{ExportCall: extismCall, ImportModule: "extism:host/user"}.Wasm(), `"call" is not exported`},
		"initial memory":    {stub{Pages: 1 << 16}.Wasm(), "limits.plugin_memory (128 MiB)"},
		"trap at start":     {stub{Start: []byte{wasmtest.OpUnreachable}}.Wasm(), "unreachable"},
		"loop at start":     {stub{Start: wasmtest.Forever()}.Wasm(), "starting: it ran for longer than limits.plugin_call"},
		"large table":       {wasmtest.Module(wasmtest.Section(wasmtest.Tables, []byte{wasmtest.FuncRef, 0, 0x80, 0x80, 0x80, 0x20})), "its tables need more memory than limits.plugin_memory (128 MiB)"},
		"no manifest":       {stub{Manifest: pack(object{})}.Wasm(), `neither "error" nor "describe"`},
		"newer ABI":         {stub{Manifest: pack(object{"describe": object{"abi": 2}})}.Wasm(), "ABI version 2 and this host uses 1"},
		"no plugins":        {stub{Manifest: wasmtest.Manifest()}.Wasm(), "init function"},
		"no name":           {stub{Manifest: wasmtest.Manifest(abi.PluginInfo{Kind: abi.KindLedger})}.Wasm(), "no name"},
		"twins":             {stub{Manifest: wasmtest.Manifest(twin, twin)}.Wasm(), "the ledger twin twice"},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, Options{MaxFile: 1 << 20, CallTimeout: time.Second})
			_, err := s.Load(t.Context(), "bad.wasm", c.wasm)
			wantError(t, err, "bad.wasm", c.want)
			_, err = s.Load(t.Context(), "good.wasm", good)
			must(t, err)
		})
	}
}

func TestLoadCompilesOncePerDigest(t *testing.T) {
	s := open(t, Options{})
	modules := make([]*Module, 4)
	var wg sync.WaitGroup
	for i := range modules {
		wg.Go(func() { modules[i], _ = s.Load(t.Context(), strings.Repeat("x", i+1), stub{}.Wasm()) })
	}
	wg.Wait()
	for i, m := range modules {
		if m == nil || m.program != modules[0].program || len(m.label) != i+1 {
			t.Fatalf("module %d is %+v", i, m)
		}
	}
	if digest := modules[0].Digest(); !strings.HasPrefix(digest, "sha256:") || len(digest) != 7+64 {
		t.Errorf("digest %q", digest)
	}
}

func TestBind(t *testing.T) {
	const modelSchema = `{"type":"object","required":["model"],"properties":{"model":{"type":"string"}}}`
	m := load(t, stub{Manifest: wasmtest.Manifest(
		abi.PluginInfo{Kind: abi.KindProvider, Name: "plain"},
		abi.PluginInfo{Kind: abi.KindProvider, Name: "model", ConfigSchema: modelSchema},
		abi.PluginInfo{Kind: abi.KindProvider, Name: "broken", ConfigSchema: "{"},
		abi.PluginInfo{Kind: abi.KindProvider, Name: "greedy", Capabilities: []abi.Capability{abi.CapSQL}},
		abi.PluginInfo{Kind: abi.KindLedger, Name: "db", Capabilities: []abi.Capability{abi.CapLog, abi.CapSQL}},
	)}.Wasm(), Options{})
	grant := &Grant{Capability: abi.CapSQL, Begin: func(context.Context) Session { return nil }}

	for _, c := range []struct {
		binding Binding
		want    string // in the error
	}{
		{Binding{Kind: abi.KindProvider, Name: "plain"}, ""},
		{Binding{Kind: abi.KindProvider, Name: "plain", Config: "{ }"}, ""},
		{Binding{Kind: abi.KindProvider, Name: "model", Config: `{"model":"m"}`}, ""},
		{Binding{Kind: abi.KindLedger, Grant: grant}, ""},
		{Binding{Kind: abi.KindProvider}, "more than one provider"},
		{Binding{Kind: abi.KindAdapter}, "has no adapter; it holds: provider plain, provider model"},
		{Binding{Kind: abi.KindLedger, Name: "plain"}, "has no ledger plain"},
		{Binding{Kind: abi.KindProvider, Name: "plain", Config: `{"a":1}`}, "takes no config"},
		{Binding{Kind: abi.KindProvider, Name: "plain", Config: `null`}, "must be a JSON object"},
		{Binding{Kind: abi.KindProvider, Name: "model"}, "provider model (test.wasm): config: at '': missing property 'model'"},
		{Binding{Kind: abi.KindProvider, Name: "model", Config: `{"model":1}`}, "/model"},
		{Binding{Kind: abi.KindProvider, Name: "broken"}, "schema is broken"},
		{Binding{Kind: abi.KindProvider, Name: "greedy", Grant: grant}, "sql is not granted"},
		{Binding{Kind: abi.KindLedger}, "sql is not granted"},
	} {
		if _, err := m.Bind(c.binding); c.want == "" {
			must(t, err)
		} else {
			wantError(t, err, c.want)
		}
	}
}

func TestCallFillsInPluginAndConfig(t *testing.T) {
	info := abi.PluginInfo{Kind: abi.KindProvider, Name: "p", ConfigSchema: "true"}
	m := load(t, stub{Manifest: wasmtest.Manifest(info), Reply: pack(object{"step": object{}})}.Wasm(), Options{})
	req := stepRequest("")
	_, err := bind(t, m, Binding{Kind: abi.KindProvider, Config: `{"a":1}`}).Call(t.Context(), "a", req)
	if err != nil || req.Plugin != "p" || req.Config != `{"a":1}` {
		t.Errorf("got %+v, %v", req, err)
	}
}
