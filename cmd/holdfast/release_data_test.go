package main

import (
	"archive/zip"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func TestReleasedDataOpensWholeAndGoesOn(t *testing.T) {
	forEachLedger(t, recordedLedgers, func(s *site, m memory) {
		s.open()
		s.recalls(m.Settled)
		s.recalls(m.Unfinished)
		s.usesWhatWasLeft()
		s.sync().exits(0, "")

		s.model.release()
		order := func(key, verb, body string) {
			s.do(exchange{Route: "POST /v1/runs/" + m.Runs[key] + "/" + verb, Body: body})
		}
		order("paused", "resume", "")
		order("waiting", "resume", `{"answer":"Blue."}`)
		order("unknown", "resolve", `{"decision":"result","output":"paid"}`)
		for key, want := range map[string]string{
			"running": wholeAnswer, "paused": wholeAnswer, "queued": wholeAnswer, "waiting": "The tool said: Blue.", "unknown": "The tool said: paid",
		} {
			equal(s.t, "the output of the run that was "+key, s.stops(m.Runs[key], api.Succeeded).Output, want)
		}
		equal(s.t, "tool calls", s.model.toolCalls.Load(), 0)

		_, challenge, _ := strings.Cut(s.stops(m.Runs["retirement"], api.Succeeded).Output, "Challenge: ")
		confirmation := s.submit("confirmation", api.Submission{Agent: "elder", Task: confirmTask(strings.TrimSpace(challenge)), ConfirmWrites: true})
		equal(s.t, "the end of the retirement", s.stops(confirmation, api.Cancelled).Error.Code, api.CodeAgentSealed)
	})
}

func TestReleasedBackupsRestore(t *testing.T) {
	forEachLedger(t, []string{"sqlite", "journal"}, func(s *site, m memory) {
		s.env = append(s.env, "HOLDFAST_KEY="+s.read(".holdfast/host.key"))
		must(s.t, os.RemoveAll(filepath.Join(s.dir, ".holdfast")))
		s.run("restore", backupFile)
		s.open()
		s.recalls(m.Settled)
		s.usesWhatWasLeft()
		for key, state := range map[string]api.State{"paused": api.Paused, "queued": api.Unknown, "waiting": api.Unknown, "unknown": api.Unknown} {
			s.stops(m.Runs[key], state)
		}
	})
}

// forEachLedger gives the test a copy of what each release left with each of the ledgers.
func forEachLedger(t *testing.T, ledgers []string, test func(*site, memory)) {
	forEachRelease(t, func(t *testing.T, release string) {
		for _, ledger := range ledgers {
			t.Run(ledger, func(t *testing.T) {
				if ledger == "postgres" && os.Getenv("CI") != "true" {
					t.Skip("it starts PostgreSQL: set CI=true")
				}
				s := unpackSite(t, filepath.Join(release, ledger+".zip"))
				if ledger == "postgres" {
					s.loadDump()
				}
				test(s, decode[memory](t, s.read(memoryFile)))
			})
		}
	})
}

func unpackSite(t *testing.T, path string) *site {
	s := newSite(t)
	s.dir = t.TempDir()
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(s.dir, archive))
	s.configure(s.read(defaultConfigFile))
	return s
}

func (s *site) loadDump() {
	database := pgtest.URL(s.t)
	s.env = append(s.env, "DATABASE_URL="+database)
	psql := exec.Command(pgtest.Shared(s.t).Program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", filepath.Join(s.dir, dumpFile), database)
	if out, err := psql.CombinedOutput(); err != nil {
		s.t.Fatalf("%v\n%s", err, out)
	}
}

// recalls repeats the requests. A reply may have gained members, and a refusal may be worded anew.
func (s *site) recalls(exchanges []exchange) {
	s.t.Helper()
	if len(exchanges) == 0 {
		s.t.Fatal("nothing was recorded")
	}
	for _, then := range exchanges {
		now := s.send(then)
		want, got := decode[map[string]any](s.t, string(then.Reply)), decode[any](s.t, string(now.Reply))
		if then.Status >= http.StatusBadRequest {
			delete(want, "detail")
		}
		if diff := cmp.Diff(want, narrowed(got, want)); diff != "" || now.Status != then.Status {
			s.t.Errorf("%s %s was %d and is %d (-then +now):\n%s", then.Route, then.Key, then.Status, now.Status, diff)
		}
	}
}

// narrowed drops from a JSON value, at every depth, the members that the model lacks.
func narrowed(value, model any) any {
	switch value := value.(type) {
	case map[string]any:
		members, _ := model.(map[string]any)
		for name := range value {
			if member, known := members[name]; known {
				narrowed(value[name], member)
			} else {
				delete(value, name)
			}
		}
	case []any:
		items, _ := model.([]any)
		for i := range min(len(value), len(items)) {
			narrowed(value[i], items[i])
		}
	}
	return value
}

// usesWhatWasLeft makes new runs that need the fork, the thread, and the loaded plugin with the vault's secret.
func (s *site) usesWhatWasLeft() {
	s.t.Helper()
	for _, use := range []struct {
		api.Submission
		want string
	}{
		{api.Submission{Agent: "twin", Task: "history"}, "first, history"},
		{api.Submission{Agent: "helper", Task: "history", Thread: "talk"}, "first, history"},
		{api.Submission{Agent: "shouter", Task: "again"}, "AGAIN"},
	} {
		equal(s.t, "the answer of "+use.Agent, s.stops(s.submit("new", use.Submission), api.Succeeded).Output, use.want)
	}
}
