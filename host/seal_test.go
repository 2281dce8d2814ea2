package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func (f *fixture) read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.cfg.DataDir, name))
	if err != nil {
		f.t.Fatal(err)
	}
	return string(text)
}

func (f *fixture) write(name, text string) {
	f.t.Helper()
	if err := os.WriteFile(filepath.Join(f.cfg.DataDir, name), []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) remove(name string) {
	f.t.Helper()
	if err := os.RemoveAll(filepath.Join(f.cfg.DataDir, name)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) seal(c *host.Client, agent string) {
	f.t.Helper()
	if _, err := c.Seal(f.t.Context(), agent, api.NewSeal{Reason: "done with " + secret}); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) wantSealed(c *host.Client, agent string) {
	f.t.Helper()
	_, err := c.Submit(f.t.Context(), api.Submission{Key: "after the seal", Agent: agent, Task: "hello", ConfirmWrites: true})
	refused(f.t, err, api.CodeAgentSealed)
}

func TestSealOutlivesTheLossOfEitherCopy(t *testing.T) {
	f := newFixture(t)
	f.opts.Standby = true
	id := f.submit(f.open(), "helper", "hello").ID
	f.close()
	oldLedger := f.read("ledger.db")
	f.seal(f.open(), "helper")
	f.close()
	file := f.read("seals.jsonl")
	if strings.Count(file, "\n") != 1 || !strings.Contains(file, `"reason":"done with [REDACTED]"`) {
		t.Errorf("the file is %q", file)
	}

	// The old ledger has the run queued, and knows of no seal.
	f.write("ledger.db", oldLedger)
	f.opts.Standby = false
	c := f.open()
	f.wantSealed(c, "helper")
	refused(t, f.wait(c, id, api.Cancelled).Error, api.CodeAgentSealed)
	if n := len(f.got(modelPath)); n != 0 {
		t.Errorf("the model was called %d times", n)
	}

	// By now the ledger has the seal from the file, and can give it back.
	f.close()
	f.remove("seals.jsonl")
	f.wantSealed(f.open(), "helper")
	if got := f.read("seals.jsonl"); got != file {
		t.Errorf("the file is now %q, want %q", got, file)
	}
}

func TestSealHoldsThroughChangesOfConfig(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	if _, err := c.Fork(t.Context(), "echo", api.NewFork{Name: "copy"}); err != nil {
		t.Fatal(err)
	}
	f.seal(c, "echo")

	delete(f.cfg.Agents, "echo")
	c = f.open()
	f.wantSealed(c, "echo")
	_, err := c.Fork(t.Context(), "helper", api.NewFork{Name: "echo"})
	refused(t, err, api.CodeNameTaken)

	f.cfg.Agents["echo"], f.cfg.Agents["copy"] = config.Agent{Provider: "echo"}, config.Agent{Provider: "echo"}
	c = f.open()
	f.wantSealed(c, "echo")
	f.wantSealed(c, "copy")
	f.seal(c, "echo")
}

func TestFailedSealClosesTheAgentAndARetryWrites(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	f.hold(modelPath)
	id := f.submit(c, "helper", "hello").ID
	// A directory that is not empty cannot be removed to make way for the new file.
	if err := os.MkdirAll(filepath.Join(f.cfg.DataDir, "seals.jsonl.new", "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, err := c.Seal(t.Context(), "helper", api.NewSeal{Reason: "first"})
		refused(t, err, api.CodeStorageFailed, "seals.jsonl", "seal it again")
	}
	f.wantSealed(c, "helper")
	f.wait(c, id, api.Cancelled)

	f.remove("seals.jsonl.new")
	f.seal(c, "helper")
	if file := f.read("seals.jsonl"); strings.Count(file, "\n") != 1 || !strings.Contains(file, `"first"`) {
		t.Errorf("the file is %q", file)
	}
}

func TestBadSealFileStopsTheStart(t *testing.T) {
	f := newFixture(t)
	const line = `{"v":1,"tenant":"acme","agent":"echo","reason":"","by":"ops","at":"2026-01-02T03:04:05Z"}`
	other := func(from, to string) string {
		return strings.Replace(strings.Replace(line, "echo", "other", 1), from, to, 1) + "\n"
	}
	for second, word := range map[string]string{
		line[:30]:                    "torn",
		line + "\n":                  "repeats the seal on line 1",
		"\n":                         "empty",
		"[]\n":                       "not a seal",
		other(`"other"`, `"other "`): "not valid",
		other(`"v":1`, `"v":2`):      "newer",
		other(`"v":1,`, ""):          `"v": 1`,
	} {
		f.write("seals.jsonl", line+"\n"+second)
		refused(t, f.tryOpen(), "", "seals.jsonl:2", word)
		if f.read("seals.jsonl") != line+"\n"+second {
			t.Error("the file was changed")
		}
	}
	// As an editor on Windows would save the repair.
	f.write("seals.jsonl", "\ufeff"+line+"\r\n")
	f.wantSealed(f.open(), "echo")
}

func TestForkNames(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	for name, code := range map[string]api.Code{
		"helper": api.CodeNameTaken, "auto_x": api.CodeInvalidRequest, "x y": api.CodeInvalidRequest, secret: api.CodeInvalidRequest,
	} {
		_, err := c.Fork(t.Context(), "echo", api.NewFork{Name: name})
		refused(t, err, code)
	}
	parent := "echo"
	for range 16 {
		if _, err := c.Fork(t.Context(), parent, api.NewFork{Name: parent + "x"}); err != nil {
			t.Fatal(err)
		}
		parent += "x"
	}
	_, err := c.Fork(t.Context(), parent, api.NewFork{Name: "deeper"})
	refused(t, err, api.CodeTooLarge)
}
