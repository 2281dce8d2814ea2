package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestRealModelFinishesAfterAKill(t *testing.T) {
	url := os.Getenv("HOLDFAST_TEST_MODEL_URL")
	if url == "" {
		const reason = "HOLDFAST_TEST_MODEL_URL is not set to a llama-server's /v1; .ci/with-model starts one"
		if os.Getenv("CI") == "true" {
			t.Fatal(reason)
		}
		t.Skip(reason)
	}
	t.Parallel()
	// With ignore_eos the answer is always long enough to be interrupted.
	const tokens = 120
	w := newWorkspace(t, fmt.Sprintf(`
[providers.model]
plugin = "openai"
url = %q
config = { model = "any", temperature = 0, max_tokens = %d, extra_body = { ignore_eos = true } }

[agents.guide]
provider = "model"
`, url, tokens))
	args := []string{"run", "--key", "k", "What is the capital of France? Describe it at length."}

	first := w.start(args...)
	first.prints(&first.stdout, `(\S+\s+){3}`)
	first.kill()
	cut := w.onlyRun()
	if !cut.State.Active() {
		t.Fatalf("the kill came too late: %+v", cut)
	}

	printed := w.start(args...).exits(0, "replayed "+cut.ID)
	run := w.onlyRun()
	t.Logf("before the kill: %s\nafter it: %s\nusage: %+v", &first.stdout, printed, run.Usage)
	equal(t, "the state", run.State, api.Succeeded)
	equal(t, "attempts", run.Attempt, 2)
	equal(t, "model calls", run.Usage.ModelCalls, 2)
	equal(t, "output tokens", run.Usage.OutputTokens, tokens)
	mentions(t, run.Output, "Paris")
	if !strings.HasSuffix(strings.TrimSpace(printed), strings.TrimSpace(run.Output)) {
		t.Errorf("the printed answer is not the stored one:\n%s", run.Output)
	}
}
