package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

var recordedLedgers = []string{"sqlite", "journal", "postgres"}

// The zip file of a ledger has a config, its data directory as a kill left it, the files of a sync, and these.
const (
	memoryFile = "memory.json"
	backupFile = "backup"   // of an embedded ledger
	dumpFile   = "dump.sql" // of PostgreSQL
)

// A memory is what a release's server said of its data. Its requests change nothing.
type memory struct {
	// Runs has the ids by key.
	Runs map[string]string
	// Settled holds after a restore too, which changes the unfinished runs that write.
	Settled, Unfinished []exchange
}

const recordedConfig = `
tokens.admin = { env = "STAYS", tenant = "stays", role = "admin" }
tokens.other = { env = "LEAVES", tenant = "leaves", role = "operator" }
retirement = { delay = "1ns", expires = "876000h" }
secrets.key.vault = true

providers.model = { plugin = "openai", url = "` + modelURL + `/v1", config = { model = "scripted" } }
providers.loaded = { plugin = "direct", url = "` + shouterURL + `", secret = "key" }
tools.charge = { url = "` + modelURL + `/charge", effect = "once" }

[agents]
helper = { provider = "model" }
retired = { provider = "model", sealable = true }
elder = { provider = "model", sealable = true, tools = ["request_retirement", "confirm_retirement"] }
lead = { provider = "model", tools = ["charge", "ask_user"], delegates = ["scout"] }
scout = { provider = "model", tools = ["ask_user"], findings = { types = ["defect"] } }
shouter = { provider = "loaded" }
`

func TestRecordData(t *testing.T) {
	release := recording(t)
	for _, ledger := range recordedLedgers {
		t.Run(ledger, func(t *testing.T) {
			r := &recorder{site: newSite(t), memory: memory{Runs: map[string]string{}}}
			table, database := "[ledger]\nplugin = '"+ledger+"'\n", ""
			if ledger == "postgres" {
				table, database = table+"url_env = 'DATABASE_URL'\n", pgtest.URL(t)
				r.env = append(r.env, "DATABASE_URL="+database)
				// A host makes no key for a shared ledger.
				must(t, os.Mkdir(filepath.Join(r.dir, ".holdfast"), 0o700))
				r.write(".holdfast/host.key", strings.Repeat("key", 14)+"A=\n")
			}
			r.configure(table)
			plugin, err := filepath.Abs(filepath.Join(release, "direct.wasm"))
			must(t, err)
			r.run("plugin", "load", plugin)

			r.configure(recordedConfig + table)
			r.open()
			r.leaveUnknown()
			r.leaveSettings()
			r.leaveFinished()
			r.leaveUnfinished()
			r.sync().exits(0, "")
			if database == "" {
				r.run("backup", backupFile)
			}
			r.Runs["running"] = r.beginSlow("running")
			r.server.kill()

			if database != "" {
				dump, err := exec.Command(pgtest.Shared(t).Program("pg_dump"), "--no-owner", "--no-privileges", database).Output()
				must(t, err)
				r.write(dumpFile, string(dump))
			}
			r.write(defaultConfigFile, recordedConfig+table)
			r.pack(filepath.Join(release, ledger+".zip"))
		})
	}
}

// A recorder fills a site with one of everything that is stored.
type recorder struct {
	*site
	memory
}

// remember notes the reply to a request, which must have the given status.
func (r *recorder) remember(in *[]exchange, status int, e exchange) {
	r.t.Helper()
	if e = r.send(e); e.Status != status {
		r.t.Fatalf("%s: want %d, and got %d %s", e.Route, status, e.Status, e.Reply)
	}
	*in = append(*in, e)
}

// rememberRun notes a key's replay, and the events and children of its run.
func (r *recorder) rememberRun(in *[]exchange, key string, sub api.Submission) {
	r.t.Helper()
	id := r.submit(key, sub)
	r.Runs[key] = id
	r.remember(in, http.StatusOK, r.submission(key, sub))
	r.remember(in, http.StatusOK, exchange{Route: "GET /v1/runs/" + id + "/events"})
	r.remember(in, http.StatusOK, exchange{Route: "GET /v1/runs?parent=" + id})
}

func (r *recorder) finish(key string, state api.State, sub api.Submission) api.Run {
	r.t.Helper()
	run := r.stops(r.submit(key, sub), state)
	r.rememberRun(&r.Settled, key, sub)
	return run
}

func (r *recorder) leaveUnknown() {
	sub := api.Submission{Agent: "lead", Task: "charge", ConfirmWrites: true}
	id := r.submit("unknown", sub)
	awaitCalls(r.t, &r.model.toolCalls, 1)
	r.server.kill()
	r.open()
	r.stops(id, api.Unknown)
	r.rememberRun(&r.Unfinished, "unknown", sub)
}

func (r *recorder) leaveFinished() {
	r.finish("plain", api.Succeeded, api.Submission{Agent: "helper", Task: "café", Context: []byte(`{"order":7}`), Budget: api.Budget{ModelCalls: 3, ToolCalls: 2}})
	r.remember(&r.Settled, http.StatusUnprocessableEntity, r.submission("plain", api.Submission{Agent: "helper", Task: "another"}))
	r.finish("failed", api.Failed, api.Submission{Agent: "helper", Task: "refuse"})
	r.do(exchange{Route: "POST /v1/runs/" + r.beginSlow("cancelled") + "/cancel"})
	r.finish("cancelled", api.Cancelled, slowSubmission)
	r.finish("chunked", api.Succeeded, api.Submission{Agent: "helper", Task: strings.Repeat("long ", 53_000)})
	r.finish("retirement", api.Succeeded, api.Submission{Agent: "elder", Task: requestTask("done"), ConfirmWrites: true})
	report := calls("report_findings", `{"findings":[{"type":"defect","subject":"a.go","summary":"It leaks."}]}`)
	tree := r.finish("tree", api.Succeeded, api.Submission{Agent: "lead", Task: calls("delegate", `{"agent":"scout","task":`+quote(report)+`}`), ConfirmWrites: true})
	equal(r.t, "the findings of the child", len(tree.Findings.Accepted), 1)

	turn := r.finish("turn", api.Succeeded, api.Submission{Agent: "helper", Task: "first", Thread: "talk"})
	r.remember(&r.Settled, http.StatusOK, exchange{Route: "GET /v1/threads/" + turn.Thread})
	r.do(exchange{Route: "POST /v1/agents/helper/forks", Body: `{"name":"twin","thread":"talk"}`})
	r.remember(&r.Settled, http.StatusOK, exchange{Route: "GET /v1/agents/twin"})

	deleted := api.Submission{Agent: "helper", Task: "forget this"}
	r.do(exchange{Route: "DELETE /v1/runs/" + r.stops(r.submit("deleted", deleted), api.Succeeded).ID})
	r.remember(&r.Settled, http.StatusGone, r.submission("deleted", deleted))
	r.remember(&r.Settled, http.StatusOK, exchange{Route: "GET /v1/runs?state=succeeded"})
}

// leaveSettings leaves a seal, a secret that has been replaced and rotated, and a shred.
func (r *recorder) leaveSettings() {
	r.do(exchange{Route: "POST /v1/agents/retired/seal", Body: `{"reason":"replaced"}`})
	r.remember(&r.Settled, http.StatusOK, exchange{Route: "GET /v1/agents/retired"})
	r.remember(&r.Settled, http.StatusGone, r.submission("sealed", api.Submission{Agent: "retired", Task: "hello"}))

	set := exchange{Route: "PUT /v1/secrets/key", Body: `{"value":"a value that is withdrawn"}`}
	r.do(set)
	r.do(exchange{Route: set.Route, Body: `{"value":"` + shouterKey + `"}`})
	r.do(exchange{Route: "POST /v1/secrets/rotate", Key: "rotation", Body: "{}"})
	r.remember(&r.Settled, http.StatusOK, exchange{Route: "GET /v1/secrets"})
	r.finish("loaded", api.Succeeded, api.Submission{Agent: "shouter", Task: "hello"})

	set.Tenant = "leaves"
	r.do(set)
	r.do(exchange{Tenant: set.Tenant, Route: "POST /v1/secrets/shred", Body: `{"tenant":"leaves","reason":"it left"}`})
	r.remember(&r.Settled, http.StatusOK, exchange{Tenant: set.Tenant, Route: "GET /v1/secrets"})
	r.remember(&r.Settled, http.StatusGone, set)
}

func (r *recorder) leaveUnfinished() {
	asking := api.Submission{Agent: "lead", Task: calls("ask_user", `{"question":"Which colour?"}`), Thread: "line", ConfirmWrites: true}
	r.stops(r.submit("waiting", asking), api.Waiting)
	r.rememberRun(&r.Unfinished, "waiting", asking)
	r.rememberRun(&r.Unfinished, "queued", api.Submission{Agent: "lead", Task: "next", Thread: "line", ConfirmWrites: true})

	id := r.beginSlow("paused")
	r.do(exchange{Route: "POST /v1/runs/" + id + "/pause"})
	r.stops(id, api.Paused)
	r.rememberRun(&r.Unfinished, "paused", slowSubmission)
}

var slowSubmission = api.Submission{Agent: "helper", Task: "slow"}

// beginSlow returns once the run's model call is out.
func (r *recorder) beginSlow(key string) (id string) {
	before := r.model.modelCalls.Load()
	id = r.submit(key, slowSubmission)
	awaitCalls(r.t, &r.model.modelCalls, before+1)
	return id
}

func (r *recorder) pack(path string) {
	text, err := json.MarshalIndent(r.memory, "", "  ")
	must(r.t, err)
	r.write(memoryFile, string(text))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(r.t, archive.AddFS(os.DirFS(r.dir)))
	must(r.t, archive.Close())
	must(r.t, os.WriteFile(path, packed.Bytes(), 0o644))
}
