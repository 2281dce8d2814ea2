package relay_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/claude"
	"github.com/holdfast/holdfast/plugins/adapter/codex"
	"github.com/holdfast/holdfast/plugins/adapter/internal/relay"
)

var hazards = []string{
	`"`, `"""`, "'", `\`, `\n`, "\n", "\r", "\t", " ", "-", "\n---\n", "${HOME}", "#", ": ", "\nname = 1", "[a]",
	"\x00", "\x1b", "\x7f", "\u0085", "\u009f", "\u2028", "\u2029", "\ufeff", "\ufffe", "\uffff", "é", "😀",
}

func TestQuotedTextStaysText(t *testing.T) {
	check := func(t rapid.TB, text string) {
		var fromYAML, fromTOML struct {
			One, Lines string
			List       []string
		}
		one, list := relay.Quote(text), relay.QuoteList([]string{text, text})
		yamlErr := yaml.Unmarshal([]byte("one: "+one+"\nlist: "+list), &fromYAML)
		tomlErr := toml.Unmarshal([]byte("one = "+one+"\nlist = "+list+"\nlines = "+relay.QuoteLines(text)), &fromTOML)
		got := slices.Concat([]string{fromYAML.One, fromTOML.One, fromTOML.Lines}, fromYAML.List, fromTOML.List)
		if yamlErr != nil || tomlErr != nil || !slices.Equal(got, slices.Repeat([]string{text}, 7)) {
			t.Fatalf("%q was read as %q: %v, %v", text, got, yamlErr, tomlErr)
		}
		if strings.Contains(one, "---") || strings.Contains(one, "\n") {
			t.Fatalf("%s could end front matter, or a section", one)
		}
	}
	for _, text := range append(hazards, "", "-------") {
		check(t, text)
	}
	rapid.Check(t, func(t *rapid.T) {
		check(t, strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(hazards), rapid.String())).Draw(t, "pieces"), ""))
	})
}

var awkward = strings.Join(hazards, "")

func bindings() []abi.Binding {
	return []abi.Binding{
		{
			Name:   "holdfast-reader",
			Agent:  abi.Agent{Name: "reader", Description: awkward, Capabilities: []string{awkward}, RequiredContext: []string{awkward}},
			Server: abi.Server{Command: []string{`C:\my "tools"\holdfast`, "mcp", "a---b"}, Env: []string{"KEY"}},
		},
		{Name: "holdfast-writer", Agent: abi.Agent{Name: "writer", Writes: true}, Server: abi.Server{URL: "https://host/mcp/writer", TokenEnv: "TOKEN"}},
		{Name: "holdfast-old", Agent: abi.Agent{Name: "old", Draining: true}, Server: abi.Server{URL: "https://host/mcp/old"}},
	}
}

func render(p guest.Plugin, bindings []abi.Binding) *abi.Reply {
	return guest.Handle(&abi.Request{Op: abi.OpRender, Plugin: p.Name, Render: &abi.Render{Bindings: bindings}}, nil, p)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestClaudeFilesAreReadAsMeant(t *testing.T) {
	type server struct {
		Type, Command, URL string
		Args               []string
		Headers            map[string]string
	}
	type frontMatter struct {
		Name, Description, Tools string
		Servers                  []map[string]server `yaml:"mcpServers"`
	}
	want := []struct {
		tools  string
		server server
	}{
		{"@run_agent, @resume_run, @recover_runs", server{Type: "stdio", Command: `C:\my "tools"\holdfast`, Args: []string{"mcp", "a---b"}}},
		{"@run_agent, @resume_run, @recover_runs", server{Type: "http", URL: "https://host/mcp/writer", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}}},
		{"@resume_run, @recover_runs", server{Type: "http", URL: "https://host/mcp/old"}},
	}
	files := render(claude.Plugin(), bindings()).Render.Files
	same(t, len(files), len(want))
	for i, b := range bindings() {
		parts := strings.SplitN(files[i].Text, "---", 3)
		var got frontMatter
		if err := yaml.Unmarshal([]byte(parts[1]), &got); err != nil {
			t.Fatal(err)
		}
		same(t, files[i].Path, ".claude/agents/"+b.Name+".md")
		same(t, got, frontMatter{
			b.Name, relay.Description(b.Agent), strings.ReplaceAll(want[i].tools, "@", "mcp__"+b.Name+"__"), []map[string]server{{b.Name: want[i].server}},
		})
		same(t, parts[0]+parts[2], "\n"+relay.Instructions(b))
	}

	for _, s := range []abi.Server{{Command: []string{"holdfast", "/${HOME}/holdfast.toml"}}, {URL: "https://host/${KEY}"}} {
		if reply := render(claude.Plugin(), []abi.Binding{{Server: s}}); reply.Error == nil {
			t.Errorf("%+v was written, and Claude Code would expand it", s)
		}
	}
}

func TestCodexFilesAreReadAsMeant(t *testing.T) {
	files := render(codex.Plugin(), bindings()).Render.Files
	for i, b := range bindings() {
		var got map[string]string
		if err := toml.Unmarshal([]byte(files[i].Text), &got); err != nil {
			t.Fatal(err)
		}
		same(t, files[i].Path, ".codex/agents/"+b.Name+".toml")
		same(t, got, map[string]string{"name": b.Name, "description": relay.Description(b.Agent), "developer_instructions": relay.Instructions(b)})
	}

	type table = map[string]any
	var got table
	if err := toml.Unmarshal([]byte(files[3].Text), &got); err != nil {
		t.Fatal(err)
	}
	same(t, files[3].Path+files[3].Comment, ".codex/config.toml#")
	same(t, got, table{"mcp_servers": table{
		"holdfast-reader": table{
			"command": `C:\my "tools"\holdfast`, "args": []any{"mcp", "a---b"}, "env_vars": []any{"KEY"}, "default_tools_approval_mode": "approve",
		},
		"holdfast-writer": table{
			"url": "https://host/mcp/writer", "bearer_token_env_var": "TOKEN", "default_tools_approval_mode": "approve",
			"tools": table{"run_agent": table{"approval_mode": "prompt"}},
		},
		"holdfast-old": table{"url": "https://host/mcp/old", "default_tools_approval_mode": "approve"},
	}})
	same(t, len(render(codex.Plugin(), nil).Render.Files), 0)
}

func TestEachKindOfBindingIsToldOnlyWhatItMayDo(t *testing.T) {
	for _, b := range bindings() {
		instructions, description := relay.Instructions(b), relay.Description(b.Agent)
		same(t, strings.Contains(instructions, "run_agent"), !b.Agent.Draining)
		same(t, strings.Contains(instructions, "the user chose it"), b.Agent.Writes)
		same(t, strings.Contains(description, "the user has chosen it"), b.Agent.Writes)
		same(t, strings.Contains(description, b.Agent.Description), true)
	}
}

func TestMountedAdaptersOfferTheToolsThatTheFilesName(t *testing.T) {
	for _, p := range []guest.Plugin{claude.Plugin(), codex.Plugin()} {
		for _, b := range bindings() {
			reply := guest.Handle(&abi.Request{Op: abi.OpDecode, Plugin: p.Name, Decode: &abi.Decode{Agent: b.Agent, ListTools: true}}, nil, p)
			var names []string
			for _, tool := range reply.Decode.Reply.Tools {
				names = append(names, tool.Name)
			}
			same(t, names, relay.Tools(b.Agent))
		}
	}
}
