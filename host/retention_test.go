package host_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// filesWith names the files in the data directory that hold the text.
func (f *fixture) filesWith(text string) (names []string) {
	err := filepath.WalkDir(f.cfg.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, _ := os.ReadFile(path) // Windows will not read a locked file
		if bytes.Contains(content, []byte(text)) {
			names = append(names, entry.Name())
		}
		return nil
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return names
}

// SQLite may leave a stray copy of a row that it moves between pages, so these
// texts are where it moves none: in a table of one page, and far into a long row.
func TestADeletionErasesTheTextFromTheDefaultLedger(t *testing.T) {
	f := newFixture(t)
	c, padding := f.open(), strings.Repeat("-", 9000)
	for _, sub := range []api.Submission{
		{Key: "short", Agent: "echo", Task: "periwinkle"},
		{Key: "long", Agent: "helper", Task: padding + "periwinkle" + padding, ConfirmWrites: true},
	} {
		run, err := c.Submit(t.Context(), sub)
		if err == nil {
			_, err = c.Wait(t.Context(), run.ID)
		}
		if err != nil || len(f.filesWith("periwinkle")) == 0 {
			t.Fatalf("the %s text was never stored: %v", sub.Key, err)
		}
		if _, err := c.Delete(t.Context(), run.ID); err != nil {
			t.Fatal(err)
		}
		if files := f.filesWith("periwinkle"); len(files) > 0 {
			t.Errorf("the %s text is still in %q", sub.Key, files)
		}
	}
}

func TestEveryDoorSaysThatARunIsGone(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	for _, door := range []struct{ line, body, want string }{
		{"POST /v1/runs", `{"agent":"echo","task":"hello"}`, `"status":410`},
		{"POST /openai/v1/chat/completions", `{"model":"echo","messages":[{"role":"user","content":"hello"}]}`, `"code":"run_expired"`},
		{"POST /a2a/echo", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"hello"}]}}}`, "TASK_NOT_FOUND"},
		{"POST /mcp/echo", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_agent","arguments":{"task":"hello"}}}`, `"isError":true`},
	} {
		send := func() string {
			return request(f.host.Handler(), door.line, strings.NewReader(door.body), "Content-Type: application/json",
				"Accept: application/json, text/event-stream", "A2a-Version: 1.0", "Idempotency-Key: "+strings.Fields(door.line)[1]).Body.String()
		}
		first := send()
		page, err := c.List(t.Context(), api.Filter{})
		if err != nil || len(page.Runs) != 1 {
			t.Fatalf("%s gave %s, and left %+v, %v", door.line, first, page, err)
		}
		run := f.wait(c, page.Runs[0].ID, api.Succeeded)
		if run.Thread != "" {
			_, _ = c.DeleteThread(t.Context(), run.Thread) // or the run's deletion fails
		}
		if w := request(f.host.Handler(), "DELETE /v1/runs/"+run.ID, nil); w.Code != 200 {
			t.Fatalf("the deletion gave %s", w.Body)
		}
		again := send()
		for _, want := range []string{door.want, "run_expired", run.ID + " ended and was deleted"} {
			if !strings.Contains(again, want) {
				t.Errorf("%s gave %s, which lacks %s", door.line, again, want)
			}
		}
	}
}

func TestRetentionIsADayAtLeast(t *testing.T) {
	f := newFixture(t)
	f.cfg.Retention = config.Retention{Runs: config.Duration(23 * time.Hour), IdleThreads: -1}
	refused(t, f.tryOpen(), "", "retention.runs", "retention.idle_threads", `"24h" or more`)
}
