package sandbox

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	extism "github.com/extism/go-sdk"
)

func TestExtismFailures(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a plugin reached the network")
	}))
	defer server.Close()

	p := provider(t, load(t, build(t, extismGuestPath), Options{MaxMemory: 48 << 20}))
	wantAnswer(t, p, "kernel", "hoard 24 0", "hoard 24 0")
	wantAnswer(t, p, "guest", "hoard 0 24", "hoard 0 24")
	for _, c := range []struct{ task, want string }{
		{"status", "returned status 3"},
		{"reply-and-exit", "exited with status 0"},
		{"set-error bad key " + secret, "bad key [masked]"},
		{"fetch " + server.URL, "is not allowed"},
		{"hoard 24 24", "limits.plugin_memory (48 MiB)"},
		{"hoard 64 0", "limits.plugin_memory (48 MiB)"},
	} {
		_, err := do(t.Context(), p, "a", c.task)
		wantError(t, err, c.want)
		wantCode(t, err, "")
	}
}

func TestExtismKernelCannotBeMadeToLoop(t *testing.T) {
	p := provider(t, load(t, build(t, extismGuestPath), Options{}))
	for _, victim := range []string{"length", "free", "alloc", "init", "reset"} {
		_, err := do(t.Context(), p, "a", "scribble "+victim)
		wantError(t, err, "step: it wrote over Extism's list of memory blocks")
		wantAnswer(t, p, "a", "count", "1")
	}
}

func TestExtismSettingsDoNotBypassRedaction(t *testing.T) {
	t.Setenv("EXTISM_ENABLE_WASI_OUTPUT", "1")
	extism.SetLogLevel(extism.LogLevelWarn)
	defer extism.SetLogLevel(extism.LogLevelOff)

	book, logger := newLogBook()
	p := provider(t, load(t, build(t, extismGuestPath), Options{Logger: logger}))
	for _, task := range []string{"print " + secret, "kernel-log " + secret} {
		wantAnswer(t, p, "a", task, task)
	}
	if log := book.take(); strings.Count(log, "text=[masked]") != 3 || !strings.Contains(log, "level=WARN") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestExtismRequestIsPlainJSON(t *testing.T) {
	p := provider(t, load(t, build(t, extismGuestPath), Options{}))
	req := stepRequest("input <\xff>")
	req.Step.State = []byte{1, 2, 3}
	reply, err := p.Call(t.Context(), "a", req)
	must(t, err)
	want := `{"op":"step","plugin":"rogue","step":{"state":"AQID","event":{"kind":"start",` +
		`"turn":{"messages":[{"role":"user","parts":[{"kind":"text","text":"input <` + "\uFFFD" + `>"}]}]}}}}`
	if got := reply.Step.Actions[0].Delta.Part.Text; got != want {
		t.Errorf("the guest got\n%s\nwant\n%s", got, want)
	}
}
