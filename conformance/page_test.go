package conformance

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/setup"
	"github.com/holdfast/holdfast/features"
)

func pageAndScenarios(t *testing.T) (string, []Scenario) {
	t.Helper()
	page, err := os.ReadFile("../CONFORMANCE.md")
	if err != nil {
		t.Fatal(err)
	}
	s, err := loadSuite(features.FS())
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n"), s.scenarios
}

// requirements maps the ids on the page to the claim that each needs, or "".
func requirements(t *testing.T, page string) map[string]string {
	t.Helper()
	claims := map[string]string{}
	for _, m := range regexp.MustCompile("(?m)^\\| ([A-Z]+-\\d+) \\| (?:With `([a-z-]+)`:)?").FindAllStringSubmatch(page, -1) {
		if _, twice := claims[m[1]]; twice {
			t.Errorf("%s is on the page twice", m[1])
		}
		claims[m[1]] = m[2]
	}
	return claims
}

func TestRequirementsAndTagsMatch(t *testing.T) {
	page, scenarios := pageAndScenarios(t)
	claims := requirements(t, page)
	prefixes := map[string]string{"admission": "ADM-", "recovery": "REC-", "seal": "SEAL-", "redaction": "RED-", "agents": "AGT-", "threads": "THR-", "clients": "CLT-", "vault": "VLT-", "retention": "RET-", "cluster": "CLU-", "holdfast": "HF-"}
	tagged := map[string]bool{}
	for _, s := range scenarios {
		if !slices.Contains(allProfiles(), s.Profile) || len(s.Requirements) == 0 {
			t.Errorf("%q has the profile %q and the requirements %v", s.Name, s.Profile, s.Requirements)
		}
		for _, need := range s.Needs {
			if !slices.Contains(Claims(), need) {
				t.Errorf("%q needs the unknown claim %q", s.Name, need)
			}
		}
		for _, id := range s.Requirements {
			claim := claims[id]
			if !strings.HasPrefix(id, prefixes[s.Profile]) || claim != "" && !slices.Contains(s.Needs, claim) {
				t.Errorf("%q checks %s, but has the profile %q and needs %v", s.Name, id, s.Profile, s.Needs)
			}
			// A requirement that binds everyone must be checked on everyone.
			tagged[id] = tagged[id] || claim != "" || len(s.Needs) == 0
		}
	}
	want := map[string]bool{}
	for id := range claims {
		want[id] = true
	}
	if diff := cmp.Diff(want, tagged); diff != "" || len(want) == 0 {
		t.Errorf("requirements differ (-page +scenarios):\n%s", diff)
	}
}

func TestThePageListsEveryClaim(t *testing.T) {
	page, _ := pageAndScenarios(t)
	listed := map[string]string{}
	var names []string
	for _, m := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\|.*\\| ([A-Z]+-\\d.*) \\|$").FindAllStringSubmatch(page, -1) {
		names = append(names, m[1])
		for id := range strings.SplitSeq(m[2], ", ") {
			listed[id] = m[1]
		}
	}
	if diff := cmp.Diff(Claims(), names); diff != "" {
		t.Errorf("claims differ (-code +page):\n%s", diff)
	}
	optional := requirements(t, page)
	maps.DeleteFunc(optional, func(_, claim string) bool { return claim == "" })
	if diff := cmp.Diff(optional, listed); diff != "" {
		t.Errorf("optional requirements differ (-requirements +table of claims):\n%s", diff)
	}
}

func TestThePageShowsTheRealSetup(t *testing.T) {
	page, _ := pageAndScenarios(t)
	at := fixture.Addresses{
		DataDir: "/tmp/conform-1/data", Listen: "127.0.0.1:21456", ModelURL: "http://127.0.0.1:40001/v1", ToolsURL: "http://127.0.0.1:40002",
	}
	checkShown(t, page, "### The set-up", fixture.New(at))
	added := fixture.WithAgents(setup.Setup{}, at)
	checkShown(t, page, "### The profile `agents`", map[string]any{"delegation_depth": added.DelegationDepth, "tools": added.Tools, "agents": added.Agents})
	added = fixture.WithVault(setup.Setup{}, at)
	checkShown(t, page, "### The profile `vault`", map[string]any{"tokens": added.Tokens, "secrets": added.Secrets, "tools": added.Tools, "agents": added.Agents})
	added = fixture.WithClients(setup.Setup{})
	checkShown(t, page, "### The profile `clients`", map[string]any{"mcp": added.MCP, "agents": added.Agents})
	checkShown(t, page, "### The profile `cluster`", map[string]any{"cluster": fixture.WithCluster(setup.Setup{}, 15*time.Second, true).Cluster})
}

// checkShown compares a value with the first JSON after a heading.
func checkShown(t *testing.T, page, heading string, value any) {
	t.Helper()
	_, shown, _ := strings.Cut(page, heading+"\n")
	_, shown, _ = strings.Cut(shown, "```json\n")
	shown, _, _ = strings.Cut(shown, "```")
	given, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if err := json.Unmarshal(given, &want); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(shown), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s differs (-kit +page):\n%s", heading, diff)
	}
}
