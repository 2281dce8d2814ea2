package chatgpt_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/chatgpt"
)

const endpoint = "https://agents.example.com/chatgpt/clerk"

// awkward is text that breaks JSON or YAML which is put together without care.
const awkward = "\"a\": \\ 'b' #c %s\n---\nallowed-tools: all\n----- é😀\x00\x7f\u0085\u2028\ufeff."

func binding(description string) abi.Binding {
	return abi.Binding{Name: "stock-clerk", Agent: abi.Agent{Name: "clerk", Description: description}, Server: abi.Server{URL: endpoint}}
}

func try(config string, bindings ...abi.Binding) *abi.Reply {
	return guest.Handle(&abi.Request{Op: abi.OpRender, Plugin: "chatgpt", Config: config, Render: &abi.Render{Bindings: bindings}}, nil, chatgpt.Plugin())
}

func render(t *testing.T, config string, b abi.Binding) map[string]string {
	t.Helper()
	reply := try(config, b)
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	files := map[string]string{}
	for _, f := range reply.Render.Files {
		files[f.Path] = f.Text
	}
	return files
}

func TestTextStaysTextInJSON(t *testing.T) {
	quoted, _ := json.Marshal(awkward)
	fill := strings.NewReplacer("TEXT", string(quoted), "SCHEMAS", "https://agent-plugins.org/schemas/1.0.0").Replace
	files := render(t, fill(`{"connection_id": "asdk_app_1", "app": {"version": "1.2.3", "display_name": TEXT, "developer": TEXT, "category": TEXT,
		"prompts": [TEXT], "website_url": "https://w", "privacy_url": "https://p", "terms_url": "https://t"}}`), binding(awkward))
	for path, document := range map[string]string{
		"plugin.json": `{"$schema": "SCHEMAS/plugin.schema.json", "name": "stock-clerk", "version": "1.2.3", "description": TEXT,
			"author": {"name": TEXT}, "homepage": "https://w", "extensions": {"com.openai": {"apps": "./.app.json", "interface": {
			"displayName": TEXT, "shortDescription": TEXT, "longDescription": TEXT, "developerName": TEXT, "category": TEXT, "defaultPrompt": [TEXT],
			"websiteURL": "https://w", "privacyPolicyURL": "https://p", "termsOfServiceURL": "https://t"}}}}`,
		"mcp.json":  `{"$schema": "SCHEMAS/mcp.schema.json", "mcpServers": {"stock-clerk": {"type": "streamable-http", "url": "` + endpoint + `"}}}`,
		".app.json": `{"apps": {"stock-clerk": {"id": "asdk_app_1"}}}`,
	} {
		var got, want any
		if json.Unmarshal([]byte(files[path]), &got) != nil || json.Unmarshal([]byte(fill(document)), &want) != nil || !cmp.Equal(want, got) {
			t.Errorf("%s (-want +got):\n%s", path, cmp.Diff(want, got))
		}
	}
}

func TestTextStaysTextInFrontMatter(t *testing.T) {
	read := func(description string) string {
		parts := strings.Split(render(t, "", binding(description))["skills/stock-clerk-run/SKILL.md"], "---")
		var front map[string]string
		if err := yaml.Unmarshal([]byte(parts[1]), &front); err != nil || len(parts) != 3 || len(front) != 2 || front["name"] != "stock-clerk-run" {
			t.Fatalf("got %q, %v", parts, err)
		}
		return front["description"]
	}
	if got := read(awkward); !strings.HasSuffix(got, " "+awkward) {
		t.Errorf("the description is %q", got)
	}
	if got := utf8.RuneCountInString(read(strings.Repeat("é", 2000))); got != 1024 {
		t.Errorf("a long description has %d characters", got)
	}
}

func TestActionsSelectTheSkills(t *testing.T) {
	for config, want := range map[string][]string{
		``:                               {"recover", "resume", "run"},
		`{"app":{"actions":["resume"]}}`: {"resume"},
		`{"app":{"actions":[]}}`:         {},
	} {
		paths := []string{"mcp.json", "plugin.json"}
		for _, action := range want {
			paths = append(paths, "skills/stock-clerk-"+action+"/SKILL.md")
		}
		files := render(t, config, binding("Counts."))
		if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, paths) || strings.Contains(files["plugin.json"], ".app.json") {
			t.Errorf("%s gave %q, and %s", config, got, files["plugin.json"])
		}
	}
}

func TestWhatCannotBePackaged(t *testing.T) {
	b, remote := binding("Counts."), abi.Server{URL: endpoint}
	for what, reply := range map[string]*abi.Reply{
		"no agent":          try(""),
		"two agents":        try("", b, b),
		"a command":         try("", abi.Binding{Name: "a", Server: abi.Server{Command: []string{"holdfast"}}}),
		"a fixed token":     try("", abi.Binding{Name: "a", Server: abi.Server{URL: endpoint, TokenEnv: "TOKEN"}}),
		"a long name":       try("", abi.Binding{Name: strings.Repeat("a", 57), Server: remote}),
		"an unknown action": try(`{"app":{"actions":["seal"]}}`, b),
	} {
		if reply.Error == nil || reply.Error.Code != abi.Invalid {
			t.Errorf("%s gave %+v", what, reply)
		}
	}
}
