package main

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
	"github.com/holdfast/holdfast/host/testdata/pgtest"
)

func testConformCluster(t *testing.T, binary string) {
	if os.Getenv("CI") != "true" {
		t.Skip("starts some hundred hosts; set CI=true to run it")
	}
	admin := pgtest.New(t).AdminURL("postgres")
	t.Setenv("TEST_POSTGRES", admin)
	r, status, output := conformReport(t, binary, t.TempDir(), "--profile", "cluster", "--postgres-env", "TEST_POSTGRES")
	if passed := r.Count(conformance.Passed); status != 0 || r.Verdict != conformance.VerdictConformant || passed != len(r.Scenarios) || passed < 30 {
		t.Errorf("the exit status is %d and the verdict %s:\n%s", status, r.Verdict, output)
	}
	left := conformCount(t, admin, `SELECT (SELECT count(*) FROM pg_database WHERE datname LIKE 'conform%') + (SELECT count(*) FROM pg_stat_user_tables)`)
	if left != 0 {
		t.Errorf("%d databases and tables were left on the server", left)
	}

	// Copies that only look like a cluster must fail.
	r, err := conformance.Run(t.Context(), conformance.Options{
		Command: []string{binary, "serve"},
		Prepare: func(s setup.Setup, dir string) ([]string, error) {
			s.Cluster = nil
			return writeConformConfig(s, dir)
		},
		Profiles: []string{"cluster"}, Claims: conformance.Claims(), ResetCommand: "exit 0",
		Parallel: 4, Filter: "^CLU-(2|10|13|16)$", // one requirement from each feature file
	})
	if err != nil || r.Count(conformance.Failed) != len(r.Scenarios) {
		t.Errorf("copies with a store each gave the error %v and:\n%s", err, r.Summary())
	}
}

func conformCount(t *testing.T, url, query string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		defer conn.Close(t.Context())
		err = conn.QueryRow(t.Context(), query).Scan(&n)
	}
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestConformLeavesOtherDatabasesAlone(t *testing.T) {
	server := pgtest.New(t)
	admin := server.AdminURL("postgres")
	pgtest.Exec(t, admin, "CREATE DATABASE taken")
	for _, c := range []struct{ url, name, complaint string }{
		{admin, "taken", "already exists"},
		{admin + "&dbname=taken", "fresh", "name it in the path"},
		{server.Database(t), "fresh", "must have CREATEDB"},
	} {
		t.Setenv("TEST_POSTGRES", c.url)
		p, err := conformPostgresAt("TEST_POSTGRES")
		if err != nil {
			t.Fatal(err)
		}
		_, remove, err := p.newStore(t.Context(), c.name)
		if remove != nil || err == nil || !strings.Contains(err.Error(), c.complaint) || strings.Contains(err.Error(), server.Password) {
			t.Errorf("got the error %v; want %q, no password, and nothing to remove", err, c.complaint)
		}
	}
	if n := conformCount(t, admin, "SELECT count(*) FROM pg_database WHERE datname = 'taken'"); n != 1 {
		t.Error("the database is gone")
	}
}

func TestConformHasNoDefaultPostgres(t *testing.T) {
	for _, url := range []string{"", "postgres:///runs", "postgres://user:hunter2@/runs", "dbname=runs password=hunter2", "postgres://user:hunter2%@host"} {
		t.Setenv("TEST_POSTGRES", url)
		if _, err := conformPostgresAt("TEST_POSTGRES"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave the error %v", url, err)
		}
	}
}
