package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

const (
	requestsFile = ".holdfast/retirement.json"
	// noDelay has passed before any later run can begin.
	noDelay = "delay = '1ns'"
)

// A ceremony is a workspace whose agents "elder" and "twin" may retire, and its operators' hooks.
type ceremony struct {
	*workspace
	model *upstream
	// health and notified are the statuses that the hooks answer with. At 0, health hangs.
	health, notified, checks atomic.Int64
	notices                  chan receivedNotice
}

type receivedNotice struct {
	body string
	// seals is the file of seals as it was when the notice came.
	seals string
}

func newCeremony(t *testing.T, settings string) *ceremony {
	c := &ceremony{notices: make(chan receivedNotice, 10)}
	c.model, c.workspace = newUpstream(t)
	c.health.Store(http.StatusOK)
	c.notified.Store(http.StatusNoContent)
	mux := http.NewServeMux()
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, r *http.Request) {
		status := c.health.Load()
		if c.checks.Add(1); status == 0 {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status))
	})
	mux.HandleFunc("POST /private-hook", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		c.notices <- receivedNotice{string(body), c.read(".holdfast/seals.jsonl")}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(c.notified.Load()))
	})
	hooks := httptest.NewServer(mux)
	t.Cleanup(hooks.Close)

	const agent = `provider = "model"
		sealable = true
		tools = ["request_retirement", "confirm_retirement", "ask_user"]`
	c.write(defaultConfigFile, c.read(defaultConfigFile)+fmt.Sprintf(`
		[agents.elder]
		%s
		[agents.twin]
		%[1]s
		[retirement]
		health_url = "%[2]s/health"
		notify_url = "%[2]s/private-hook"
		%[3]s`, agent, hooks.URL, settings))
	return c
}

func requestTask(reason string) string {
	return calls("request_retirement", `{"reason":`+quote(reason)+`}`)
}

func confirmTask(challenge string) string {
	return calls("confirm_retirement", `{"challenge":`+quote(challenge)+`}`)
}

// elder starts a run of that agent, unless the flags name another.
func (c *ceremony) elder(task string, flags ...string) *process {
	c.t.Helper()
	return c.start(append([]string{"run", "--agent", "elder", "--confirm-writes", task}, flags...)...)
}

func (c *ceremony) challengeIn(output string) string {
	c.t.Helper()
	match := regexp.MustCompile(`(?m)^Challenge: (\S+)$`).FindStringSubmatch(output)
	if match == nil {
		c.t.Fatalf("there is no challenge in:\n%s", output)
	}
	return match[1]
}

func (c *ceremony) request() string {
	c.t.Helper()
	return c.challengeIn(c.elder(requestTask("my work is done")).exits(0, ""))
}

func (c *ceremony) refuses(task, reason string, flags ...string) {
	c.t.Helper()
	mentions(c.t, c.elder(task, flags...).exits(0, ""), "The tool said: Error: nothing was", reason)
}

func (c *ceremony) seals(challenge string) *process {
	c.t.Helper()
	p := c.elder(confirmTask(challenge))
	p.exits(exitFailed, "agent_sealed")
	return p
}

func (c *ceremony) edit(file, old, replacement string) {
	c.t.Helper()
	mentions(c.t, c.read(file), old)
	c.write(file, strings.ReplaceAll(c.read(file), old, replacement))
}

// age makes the requests older.
func (c *ceremony) age(by time.Duration) {
	c.t.Helper()
	c.write(requestsFile, regexp.MustCompile(`\d{4}-\d\d-\d\dT[^"]+`).ReplaceAllStringFunc(c.read(requestsFile), func(text string) string {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil {
			c.t.Fatal(err)
		}
		return at.Add(-by).Format(time.RFC3339Nano)
	}))
}

// Each command is a host of its own, so every step is across a restart.
func TestRetirement(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, "")
	c.start("run", "--agent", "elder", requestTask("x")).exits(exitUsage, "--confirm-writes")
	challenge := c.request()
	equal(t, "model calls for a request", c.model.modelCalls.Load(), 1)
	equal(t, "the file has the challenge", strings.Contains(c.read(requestsFile), challenge), false)
	mentions(t, c.run("doctor"), "open requests 1")

	c.age(23 * time.Hour)
	c.refuses(confirmTask(challenge), "too early")
	c.age(time.Hour)
	equal(t, "notices before the seal", len(c.notices), 0)
	before := c.model.modelCalls.Load()
	mentions(t, c.seals(challenge).stderr.String(), "an agent has retired")
	equal(t, "model calls for a confirmation", c.model.modelCalls.Load()-before, 1)

	seal := decode[api.Agent](t, c.run("seal", "elder", "--yes", "--json")).Seal
	c.run("run", "--agent", "twin", "--confirm-writes", "hello")
	if len(c.notices) != 1 {
		t.Fatalf("there were %d notices", len(c.notices))
	}
	notice := <-c.notices
	equal(t, "the notice", notice.body, `{"tenant":"default","agent":"elder","reason":"my work is done","at":"`+seal.At.Format(time.RFC3339Nano)+`"}`)
	mentions(t, notice.seals, "elder")
}

func TestRetirementRefusals(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	c.serve()
	c.refuses(confirmTask("x"), "no request for retirement")
	c.refuses(requestTask(" "), "give a reason")
	c.refuses(requestTask(strings.Repeat("é", 2049)), "at most 4096 bytes")
	replaced, challenge := c.request(), c.request()
	c.refuses(confirmTask(replaced), "not the challenge")
	c.refuses(confirmTask(""), "not the challenge")
	c.refuses(confirmTask(challenge), "no request for retirement", "--tenant", "acme")
	c.refuses(confirmTask(challenge), "no request for retirement", "--agent", "twin")

	for _, status := range []int64{http.StatusServiceUnavailable, http.StatusFound} {
		c.health.Store(status)
		c.refuses(requestTask("again"), "health check")
		c.refuses(confirmTask(challenge), "health check")
	}
	c.health.Store(http.StatusOK)
	c.age(72 * time.Hour)
	c.refuses(confirmTask(challenge), "expired")
	c.age(-72 * time.Hour)
	// No refusal has spent the challenge.
	c.seals(challenge)
}

func TestTwoRequestsAtOnceGiveTheChallengeThatHolds(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	const args = `{"reason":"twice"}`
	run := decode[api.Run](t, c.elder(calls("request_retirement", args, "request_retirement", args), "--json").exits(0, ""))
	mentions(t, c.run("runs", "show", run.ID), "has made its request already")
	c.seals(c.challengeIn(run.Output))
}

func TestOnlyALaterRunConfirms(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	challenge := c.request()
	// As if the next run had been waiting since before the request.
	c.age(-time.Hour)
	c.refuses(confirmTask(challenge), "a run that began after the request")
}

func TestNewSettingsOnlyNarrowARequest(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, "delay = '2h'\nexpires = '9h'")
	challenge := c.request()
	c.edit(defaultConfigFile, "'2h'", "'1ns'")
	c.refuses(confirmTask(challenge), "too early")
	c.age(3 * time.Hour)
	c.edit(defaultConfigFile, "'1ns'", "'4h'")
	c.refuses(confirmTask(challenge), "too early")
	c.age(3 * time.Hour)
	c.edit(defaultConfigFile, "'9h'", "'5h'")
	c.refuses(confirmTask(challenge), "expired")
	c.age(4 * time.Hour)
	c.edit(defaultConfigFile, "'5h'", "'99h'")
	c.refuses(confirmTask(challenge), "expired")
}

func TestRetirementGoesOnAfterACrashInEachTool(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	crashIn := func(task, key string) *process {
		c.health.Store(0)
		checks := c.checks.Load()
		p := c.elder(task, "--key", key)
		awaitCalls(t, &c.checks, checks+1)
		p.kill()
		c.health.Store(http.StatusOK)
		return c.elder(task, "--key", key)
	}
	challenge := c.challengeIn(crashIn(requestTask("done"), "request").exits(0, ""))
	crashIn(confirmTask(challenge), "confirm").exits(exitFailed, "agent_sealed")
	equal(t, "notices", len(c.notices), 1)
}

func TestACrashBesideTheSeal(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	challenge := c.request()

	// What a crash just before the seal leaves: only the call that used the challenge can go on.
	c.edit(requestsFile, `"run":`, `"confirmation": "a call's key", "run":`)
	c.refuses(confirmTask(challenge), "has been used")
	equal(t, "notices with no seal", len(c.notices), 0)

	// And just after it.
	c.run("seal", "elder", "--yes")
	c.run("doctor")
	equal(t, "notices from a host on standby", len(c.notices), 0)
	for range 2 {
		c.run("run", "--agent", "helper", "hello")
		equal(t, "notices", len(c.notices), 1)
	}
}

func TestAFailedNoticeLeavesTheSeal(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	c.notified.Store(http.StatusTemporaryRedirect)
	log := c.seals(c.request()).stderr.String()
	mentions(t, log, "status 307", "the seal stands")
	equal(t, "the log has the hook's path", strings.Contains(log, "private-hook"), false)
	c.elder("hello").exits(exitFailed, "agent_sealed")
	equal(t, "notices", len(c.notices), 1)
}

func TestADamagedFileOfRequestsBlocksRetirement(t *testing.T) {
	t.Parallel()
	c := newCeremony(t, noDelay)
	challenge := c.request()
	c.edit(requestsFile, `"v": 1`, `"v": 2`)
	c.refuses(confirmTask(challenge), "cannot read or save")
	c.start("doctor").exits(exitUsage, "from a newer version")
	c.write(requestsFile, "{")
	c.refuses(requestTask("again"), "cannot read or save")
	c.start("doctor").exits(exitUsage, "is damaged; remove it")
}

func TestAReloadSwitchesRetirementOn(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	c := newCeremony(t, noDelay)
	on := c.read(defaultConfigFile)
	off, _, _ := strings.Cut(on, "[agents.elder]")
	c.write(defaultConfigFile, off)
	server, _ := c.serve()
	reload := func(config, logs string) {
		c.write(defaultConfigFile, config)
		if err := server.cmd.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		server.prints(&server.stderr, logs)
	}
	reload(on, "reloaded the config")
	mentions(t, c.run("doctor"), "a running host")
	challenge := c.request()
	// The settings of a config that the host refuses do not take effect.
	reload("limits.crashes = 9\n"+strings.Replace(on, noDelay, "delay = '1h'", 1), "was not reloaded")
	c.seals(challenge)
	mentions(t, (<-c.notices).body, `"agent":"elder"`)
}
