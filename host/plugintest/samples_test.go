package plugintest

import (
	"strings"
	"testing"
)

// faults has, for each broken sample, a scenario that it must fail and the reason that must be given.
var faults = []struct{ plugin, scenario, reason string }{
	{"no-version", "describes itself", "it has no version"},
	{"broken-schema", "describes itself", "its config schema is broken"},
	{"wants-sql", "no credential", `the capability "sql"`},
	{"wants-sql", "Tools and their results", "the capability sql is not granted"},
	{"key-in-config", "no credential", `asks for "api_key"`},

	{"key-in-header", "A plain task", `credential in the header "X-Api-Key"`},
	{"key-in-query", "A plain task", "credential in the query parameter key"},
	{"own-origin", "A plain task", "names an origin"},
	{"follows-redirects", "redirect", `names an origin, in "https://elsewhere.invalid/v1"`},
	{"state-in-memory", "answers 500", "a new instance answered the end event differently"},
	{"endless-retries", "cannot reach", "still trying after 32 requests"},
	{"endless-sleep", "cannot reach", "slept more than 32 times"},
	{"always-finishes", "answers 401|broken response", "want a fail action"},
	{"undecided", "is empty", "did not finish, fail, sleep or send a request"},
	{"ignores-cancel", "A cancel", "would not carry out its sleep action"},
	{"panics-at-news", "An unknown event", "panic: unknown event"},
	{"trusts-the-turn", "lack their data", "nil pointer dereference"},
	{"first-frame", "stream of nonsense", "several frames in one event"},

	{"identifies-by-post", "refuses is not identified", "may only read"},
	{"starts-again", "starts nothing", "does not set reads"},
	{"gives-up-for-good", "no response may have arrived", "may be going on"},
	{"assumes-cancelled", "status alone", "want a fail action"},
	{"no-outcome", "status alone", "did not read how the remote run ended"},

	{"tool-in-memory", "A run that succeeds", "a new instance answered encode differently"},
	{"asks-for-token", "lists its tools$", `asks the client for "access_token"`},
	{"array-schema", "lists its tools$", `must have "type": "object"`},
	{"same-names", "lists its tools$", "a name of its own"},
	{"both-answers", "A run that succeeds", "either a command or a reply"},
	{"own-command", "A run that succeeds", `no command "seal"`},
	{"any-tool", "does not have", "want no command"},
	{"trusts-arguments", "all null", "nil pointer dereference"},
	{"hides-refusals", "agent_sealed", "want a reply with is_error set"},
	{"pastes-json", "A run that succeeds", "write it with a JSON encoder"},
	{"knows-few-states", "any state", "every outcome must get a reply"},

	{"speaks-mcp", "GET of its mount", "no HTTP response"},
	{"redirects", "GET of its mount", "the status 302"},
	{"sets-cookie", "GET of its mount", `the header "Set-Cookie"`},
	{"pastes-output", "an empty object", "write it with a JSON encoder"},
	{"ends-with-body", "an empty object", "a body in a stream"},
	{"count-in-memory", "an empty object", "a new instance answered encode differently"},
	{"trusts-the-path", "GET of its mount", "index out of range"},
	{"delivers-anywhere", "did not write", "would not send its delivery"},
	{"delivers-a-key", "may hold any text", "credential in the header"},
	{"pastes-delivery", "may hold any text", "write it with a JSON encoder"},
	{"climbs-out", "two bindings", "not a plain one below the root"},
	{"names-by-agent", "two bindings", "twice"},
	{"pastes-toml", "described in any text$", "not what its name says"},
	{"dates-files", "two bindings", "the same bindings must give the same files"},

	{"too-small", "is empty", "max_key 511"},
	{"boasts", "as large as", "more than limits.plugin_memory"},
	{"ignores-absence", "present key is absent|Random", "to be absent, and that is at version"},
	{"checks-only-writes", "does not write", "must conflict: it expects the key b"},
	{"checks-first", "before it in the batch", "transaction 2 of 6 in the batch committed, but must conflict"},
	{"deletes-anyway", "checks an old version$", `"kept=1 version 1"`},
	{"starts-afresh", "deleted and put again", "version 1, which was used before"},
	{"c-strings", "binary or empty", `"binary= version 1"`},
	{"drops-empty", "binary or empty", "the key empty to be absent"},
	{"cuts-values", "as long as", "65536 bytes"},
	{"folds-case", "order of their bytes", "out of order"},
	{"never-more", "in pages", "limit 1 and reverse false"},
	{"forward-only", "in pages", "limit 1 and reverse true"},
	{"claims-durable", "committed is there after a restart", `"a=%00%FF version 1"`},
}

func TestSamples(t *testing.T) {
	t.Parallel()
	r := load(t, build(t, "./testdata/samples"))
	for _, fault := range faults {
		t.Run(fault.plugin+" fails", func(t *testing.T) {
			wantFailed(t, r.scenarios(t, Options{Plugin: fault.plugin, Filter: fault.scenario}), fault.reason)
		})
	}
	for plugin, filter := range map[string]string{"lines": "", "tiny": "", "jobs": "", "web": "empty object|renders|deliver", "random-id": "plain|401", "tool-in-state": "succeeds"} {
		t.Run(plugin+" passes", func(t *testing.T) {
			wantPassed(t, r.scenarios(t, Options{Plugin: plugin, Filter: filter}))
		})
	}
	t.Run("a failure has its place and the plugin's log", func(t *testing.T) {
		s := r.scenarios(t, Options{Plugin: "undecided", Filter: "cannot reach"})[0]
		if !strings.HasPrefix(s.Source, "contracts/provider.feature:") || s.Step != "the connection always fails" || !strings.Contains(s.Log, "at end") {
			t.Errorf("got %+v", s)
		}
	})
	for _, name := range []string{"web", "jobs"} {
		t.Run("the steps for "+name, func(t *testing.T) {
			runCases(t, r, Options{Plugin: name, Cases: []string{"testdata/cases/" + name + ".feature"}})
		})
	}
	t.Run("options", func(t *testing.T) { testOptions(t, r) })
	t.Run("cases", func(t *testing.T) { testCaseFiles(t, r) })
}

func TestUnknownFieldsInJSON(t *testing.T) {
	t.Parallel()
	r := load(t, build(t, "./testdata/extism"))
	wantPassed(t, r.scenarios(t, Options{Plugin: "lenient", Filter: "[Uu]nknown"}))
	wantFailed(t, r.scenarios(t, Options{Plugin: "strict", Filter: "fields in a step"}), "ignore the fields that it does not know")
	wantPassed(t, r.scenarios(t, Options{Plugin: "strict", Filter: "plain"}))
}
