package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// These guard nothing but throwaway data on loopback.
const (
	clientToken = "bench-client-0123456789abcdef01234567"
	bearer      = "Bearer " + clientToken
	rootKey     = "YmVuY2gtcm9vdC1rZXktMDEyMzQ1Njc4OWFiY2RlZjA="
)

// baseConfig leaves every limit at its default.
const baseConfig = `listen = %q
cache_dir = %q

[tokens.client]
env = "CLIENT_TOKEN"

[providers.echo]
plugin = "echo"

[agents.echo]
provider = "echo"
`

const postgresConfig = `
[ledger]
plugin = "postgres"
url_env = "DATABASE_URL"
`

// A host is a running "holdfast serve".
type host struct {
	*process
	address string
}

type hostOptions struct {
	dir      string // for the config and the data
	database string // PostgreSQL's URL; empty for SQLite
	config   string // further tables
}

func (r *rig) startHost(ctx context.Context, o hostOptions) (*host, error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf(baseConfig, addresses[0], r.cache) + o.config
	env := []string{"CLIENT_TOKEN=" + clientToken}
	if o.database != "" {
		config += postgresConfig
		env = append(env, "DATABASE_URL="+o.database, "HOLDFAST_KEY="+rootKey)
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return nil, err
	}
	file := filepath.Join(o.dir, "holdfast.toml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	server, err := r.start(serverCPU, exec.Command(r.holdfast, "serve", "--config", file), env...)
	if err != nil {
		return nil, err
	}
	h := &host{server, addresses[0]}
	return h, server.await(ctx, func(ctx context.Context) error {
		_, err := fetch(ctx, http.MethodGet, h.url("/healthz"), nil, "")
		return err
	})
}

// startAndStop leaves a data directory that has had one run.
func (r *rig) startAndStop(ctx context.Context, o hostOptions) error {
	h, err := r.startHost(ctx, o)
	if err != nil {
		return err
	}
	defer h.stop()
	return h.endpoint().tryJob(ctx)
}

func (h *host) url(path string) string { return "http://" + h.address + path }

func (h *host) endpoint() endpoint {
	return endpoint{
		address: h.address, path: "/v1/runs?wait=60s", headers: "Authorization: " + bearer + "\r\n",
		before: `{"agent":"echo","task":"`, after: `"}`, accepts: isEchoedRun,
	}
}

// isEchoedRun searches the reply, since to decode it would cost more than the peers' checks do.
func isEchoedRun(j *job, reply *http.Response, body []byte) bool {
	status := http.StatusCreated
	if j.replay {
		status = http.StatusOK
	}
	_, output, _ := bytes.Cut(body, []byte(`"output":"`))
	output, _, _ = bytes.Cut(output, []byte(`"`))
	return reply.StatusCode == status && bytes.Equal(output, j.text[:]) && bytes.Contains(body, []byte(`"state":"succeeded"`))
}

// spread deals the callers out to the hosts in turn.
func spread(hosts ...*host) engine {
	return engine{connect: func(ctx context.Context, i int) (caller, error) {
		return hosts[i%len(hosts)].endpoint().connect(ctx, i)
	}}
}

// A hostRun is what the benchmark reads of a run.
type hostRun struct {
	ID, State, Output string
	Error             struct{ Message string }
	Usage             struct {
		ToolCalls int `json:"tool_calls"`
	}
}

// submit starts a run of the scripted agent. The task must need no escapes.
func (h *host) submit(ctx context.Context, query, task string) (run hostRun, err error) {
	header := http.Header{"Authorization": {bearer}, "Idempotency-Key": {rand.Text()}, "Content-Type": {"application/json"}}
	reply, err := fetch(ctx, http.MethodPost, h.url("/v1/runs"+query), header, `{"agent":"scripted","task":"`+task+`"}`)
	if err == nil {
		err = json.Unmarshal(reply, &run)
	}
	return run, err
}

// events follows a run from its first event.
func (h *host) events(ctx context.Context, id string) (io.ReadCloser, error) {
	header := http.Header{"Authorization": {bearer}, "Accept": {"text/event-stream"}}
	return open(ctx, http.MethodGet, h.url("/v1/runs/"+id+"/events"), header, "")
}

func startHoldfastOnSQLite(ctx context.Context, r *rig) (engine, error) {
	h, err := r.startHost(ctx, hostOptions{dir: r.dir})
	return spread(h), err
}

func holdfastsOnPostgres(n int) starter {
	return func(ctx context.Context, r *rig) (engine, error) {
		database, err := r.startPostgres(ctx)
		hosts := make([]*host, n)
		for i := 0; i < n && err == nil; i++ {
			hosts[i], err = r.startHost(ctx, hostOptions{dir: filepath.Join(r.dir, strconv.Itoa(i)), database: database})
		}
		return spread(hosts...), err
	}
}
