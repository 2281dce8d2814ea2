package host_test

import (
	"bytes"
	"encoding/base64"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestOnPostgres(t *testing.T) {
	f := newFixture(t)
	server := pgtest.New(t)
	proxy := pgtest.NewProxy(t, server.Database(t))
	var log bytes.Buffer // The handler writes under a lock, and it is read once the host is closed.
	f.opts.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	key := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{7}, 32))
	if err := os.WriteFile(filepath.Join(f.cfg.DataDir, "host.key"), []byte(key+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	const wrong = "not-the-password"
	f.cfg.Ledger = config.Ledger{Plugin: config.Plugin{Source: "postgres"}, URL: strings.Replace(proxy.URL, server.Password, wrong, 1)}
	if err := f.tryOpen(); err == nil || !strings.Contains(err.Error(), "PostgreSQL: FATAL: password authentication failed") || strings.Contains(err.Error(), wrong) {
		t.Fatalf("a wrong password gave %v", err)
	}
	f.cfg.Ledger.URL = proxy.URL
	c := f.open()

	// The store settles both, so each is admitted once and its caller hears of no fault.
	lost := proxy.DropReply("lose the reply")
	f.wait(c, f.submit(c, "echo", "lose the reply").ID, api.Succeeded)
	<-lost.Sprung
	delayed := proxy.Delay("delay the commit")
	f.wait(c, f.submit(c, "echo", "delay the commit").ID, api.Succeeded)
	delayed.Release()

	proxy.Refuse()
	during := api.Submission{Key: "during", Agent: "echo", Task: "the password is " + server.Password}
	_, err := c.Submit(t.Context(), during)
	if refused(t, err, api.CodeStorageFailed); strings.Contains(err.Error(), server.Password) {
		t.Errorf("the password is in %v", err)
	}
	proxy.Pass()
	if run := f.wait(c, submitOnceItWorks(t, c, during).ID, api.Succeeded); !strings.Contains(run.Output, "the password is [") {
		t.Errorf("the output is %q", run.Output)
	}

	if page, err := c.List(t.Context(), api.Filter{}); err != nil || len(page.Runs) != 3 {
		t.Errorf("got the runs %+v (%v)", page.Runs, err)
	}
	f.close()
	if said := log.String(); !strings.Contains(said, "storage failed") || strings.Contains(said, server.Password) || strings.Contains(said, wrong) {
		t.Errorf("the log is:\n%s", said)
	}
}

func submitOnceItWorks(t *testing.T, c *host.Client, s api.Submission) api.Run {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		run, err := c.Submit(t.Context(), s)
		if err == nil {
			return run
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
