package host_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/holdfast/holdfast/"

// Imports point one way. The longest prefix of a package's path picks its rule.
func TestImportsPointOneWay(t *testing.T) {
	allowed := map[string][]string{
		"abi":              {"abi"},
		"plugins":          {"abi", "plugins"},
		"plugins/adapter":  {"abi", "plugins/adapter"},
		"plugins/ledger":   {"abi"},
		"plugins/provider": {"abi", "plugins/provider/internal"},
		"features":         {},
		"conformance":      {"conformance", "features", "internal/buildinfo"},
		"cmd":              {"abi", "cmd", "conformance", "host", "internal"},
		"host":             {"abi", "host", "internal", "plugins"},
		"host/api":         {},
		"host/config":      {"host/api", "host/internal/name", "host/internal/redact", "host/internal/schema", "host/internal/signature", "internal"},

		"internal":               {},
		"abi/internal/schemagen": {"internal"},

		"host/internal/run":    {"abi", "host/api", "host/internal/name"},
		"host/internal/query":  {"host/api", "host/internal/run", "host/internal/store"},
		"host/internal/effect": {"abi", "host/api", "host/internal/backoff", "host/internal/egress", "host/internal/redact", "host/internal/schema"},
	}
	within := func(path, prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }

	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from, rule := strings.TrimPrefix(paths[0], module), ""
		for prefix := range allowed {
			if within(from, prefix) && len(prefix) > len(rule) {
				rule = prefix
			}
		}
		if rule == "" {
			t.Errorf("%s has no rule", from)
		}
		for _, path := range paths[1:] {
			to, ours := strings.CutPrefix(path, module)
			if ours && !slices.ContainsFunc(allowed[rule], func(prefix string) bool { return within(to, prefix) }) {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}
