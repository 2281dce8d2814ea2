package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestServe(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	server, url := w.serve()
	token := w.token()

	for _, name := range []string{"token", serverFile} {
		info, err := os.Stat(filepath.Join(w.dir, ".holdfast", name))
		if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v, %v", name, info, err)
		}
	}
	w.start("serve", "--listen", "127.0.0.1:0").exits(exitUsage, fmt.Sprintf("in use by another Holdfast process (pid %d)", server.cmd.Process.Pid))
	newWorkspace(t, "").start("serve", "--listen", strings.TrimPrefix(url, "http://")).exits(exitUsage, "set another address")
	mentions(t, w.run("doctor"), "a running host has the ledger")
	w.write("next.toml", "providers.echo.plugin = 'ecko'")
	mentions(t, w.start("doctor", "--config", "next.toml").exits(exitUsage, "ecko"), "FAIL  host")

	far := newWorkspace(t, "")
	far.withToken("not-the-token").start("run", "--url", url, "hello").exits(exitUsage, "the token is not one of this host's")
	equal(t, "the answer", far.withToken(token).run("run", "--url", url+"/", "my token is "+token), "my token is [REDACTED]\n")
	if left, _ := os.ReadDir(far.dir); len(left) > 0 {
		t.Errorf("a command with --url left %v", left)
	}
	equal(t, "the subject", w.onlyRun().Subject, defaultToken)

	server.terminate().exits(0, "shutting down")
	if strings.Contains(server.stderr.String(), token) {
		t.Errorf("the token was logged:\n%s", &server.stderr)
	}
	w.serve()
	equal(t, "the token after a restart", w.token(), token)
}

func TestServeReplacesOnlyABlankToken(t *testing.T) {
	t.Parallel()
	cfg := withDefaultToken(config.Config{DataDir: t.TempDir()})
	w, quiet := &workspace{t: t, dir: cfg.DataDir}, slog.New(slog.DiscardHandler)
	const inUTF16 = "m\x00i\x00n\x00e\x00"
	w.write("token", inUTF16)
	mentions(t, fmt.Sprint(provideToken(cfg, quiet)), "save it as UTF-8")
	equal(t, "the token", w.read("token"), inUTF16)

	w.write("token", "\r\n")
	if err := provideToken(cfg, quiet); err != nil || strings.TrimSpace(w.read("token")) == "" {
		t.Errorf("a blank token was not replaced: %v", err)
	}
}

func TestThePortForOtherCommandsNeedsItsToken(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.serve()
	local := decode[address](t, w.read(".holdfast/"+serverFile))
	w.withToken("not-the-token").start("runs", "list", "--url", local.URL).exits(exitFailed, "401")
	equal(t, "the answer", w.run("run", local.Token), "[REDACTED]\n")
}

func TestATokenCannotPassForTheDataDirectorysUser(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "providers.echo.plugin = 'echo'\nagents.echo.provider = 'echo'\ntokens.local.file = 'token.txt'")
	w.write("token.txt", "a-client-token\n")
	_, url := w.serve()
	w.run("run", "private")
	page := decode[api.RunPage](t, w.withToken("a-client-token").run("runs", "list", "--json", "--url", url))
	equal(t, "runs that the client sees", len(page.Runs), 0)
}

func TestAURLThatIsNoHoldfast(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	newWorkspace(t, "").withToken("a-token").start("run", "--url", other.URL, "hello").exits(exitFailed, "check --url")
}

// The upstream is not released until the server is gone, so a shutdown that waited for it would never end.
func TestShutdownDoesNotWaitForAnUpstream(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	w.write(defaultConfigFile, "limits.shutdown_grace = '1s'\n"+w.read(defaultConfigFile))
	server, _ := w.serve()
	charging := w.start("run", "--agent", "cashier", "--confirm-writes", "charge")
	awaitCalls(t, &u.toolCalls, 1)
	answering := w.start("run", "--agent", "helper", "slow")
	answering.prints(&answering.stdout, firstHalf)

	server.terminate().exits(0, "shutting down")
	u.release()
	equal(t, "the answer", answering.exits(0, "begins again"), firstHalf+wholeAnswer+"\n")
	charging.exits(exitFailed, "is unknown")
	equal(t, "tool calls", u.toolCalls.Load(), 1)
}

func TestRunOutlastsARestartOfItsServer(t *testing.T) {
	t.Parallel()
	u, w := newUpstream(t)
	server, url := w.serve()
	client := newWorkspace(t, "").withToken(w.token()).start("run", "--url", url, "--agent", "helper", "slow")
	client.prints(&client.stdout, firstHalf)
	server.kill()
	u.release()
	w.start("serve", "--listen", strings.TrimPrefix(url, "http://"))
	equal(t, "the answer", client.exits(0, "begins again"), firstHalf+wholeAnswer+"\n")
	equal(t, "model calls", u.modelCalls.Load(), 2)
}
