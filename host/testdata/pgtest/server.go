// Package pgtest gives tests a real, throwaway PostgreSQL server on loopback,
// and a proxy that puts faults between it and a client.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

const superuser = "admin"

// Server is a PostgreSQL server that ends, and is removed, with the test
// process at the latest.
type Server struct {
	// Addr is the host and port. It stays the same across restarts.
	Addr string
	// Password is that of every role in the URLs that the server gives out.
	Password string

	bin, dir string
	settings []string
	attr     *syscall.SysProcAttr
	remove   func()
	process  *os.Process
	exited   chan struct{}
}

var shared = sync.OnceValues(func() (*Server, error) { return launch(nil) })

// Shared returns the test binary's common server. Do not stop it.
func Shared(t testing.TB) *Server {
	t.Helper()
	s, err := shared()
	require(t, err)
	return s
}

// URL returns the URL of a new, empty database on the common server.
func URL(t testing.TB) string {
	t.Helper()
	return Shared(t).Database(t)
}

// New starts a server for one test, which may stop it. Settings are written "name=value".
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := launch(settings)
	require(t, err)
	t.Cleanup(s.remove)
	return s
}

var errMissing = errors.New("PostgreSQL is not installed; on Debian run: apt-get install postgresql")

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errMissing) && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Database returns the URL of a new, empty database, with a role of its own
// that owns it and is no superuser. Both have the same name.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text()[:12])
	Exec(t, s.AdminURL("postgres"),
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, s.Password),
		fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", name))
	return s.url(name, name)
}

// AdminURL returns the superuser's URL for a database.
func (s *Server) AdminURL(database string) string { return s.url(superuser, database) }

func (s *Server) url(role, database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, s.Password, s.Addr, database)
}

// Program returns the path of one of PostgreSQL's programs, such as pg_dump.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// DataDir is the server's data directory.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// Exec runs statements, one by one, on a connection of their own.
func Exec(t testing.TB, url string, statements ...string) {
	t.Helper()
	ctx := context.Background() // The test's own is over when its clean-ups run.
	conn, err := pgx.Connect(ctx, url)
	require(t, err)
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		_, err := conn.Exec(ctx, statement)
		require(t, err)
	}
}

// Start starts a server that was stopped or crashed, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	require(t, s.start())
}

// Stop shuts the server down cleanly, closing its clients' connections.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	require(t, s.end(syscall.SIGINT))
}

// Crash ends the server at once. It loses what it holds in memory, and
// recovers from its log at the next Start.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	require(t, s.end(syscall.SIGQUIT))
}

func (s *Server) end(signal os.Signal) error {
	if err := s.process.Signal(signal); err != nil {
		return err
	}
	<-s.exited
	return nil
}

func findPrograms() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		return "", errMissing
	}
	path, err = filepath.EvalSymlinks(path)
	return filepath.Dir(path), err
}

func launch(settings []string) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "pgtest")
	if err != nil {
		return nil, err
	}
	s := &Server{Password: rand.Text(), bin: bin, dir: dir, settings: settings}
	if s.attr, err = unprivileged(dir); err == nil {
		err = s.watch()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err = s.initialize(); err == nil {
		err = s.start()
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *Server) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.Env = s.dir, s.attr, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	return cmd
}

// watch starts a shell that ends the server and removes its files once a pipe
// closes, which happens however the test process ends.
func (s *Server) watch() error {
	const script = `trap '' INT TERM HUP QUIT; read -r _; "$1" stop --mode immediate --pgdata data; rm -rf "$2"`
	cmd := s.command("sh", "-c", script, "sh", s.Program("pg_ctl"), s.dir)
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	s.remove = func() {
		_ = pipe.Close()
		_ = cmd.Wait()
	}
	return cmd.Start()
}

func (s *Server) initialize() error {
	passwordFile := filepath.Join(s.dir, "password")
	// The server's user may not be ours, and only it can enter the directory.
	if err := os.WriteFile(passwordFile, []byte(s.Password), 0o644); err != nil { //nolint:gosec // See above.
		return err
	}
	out, err := s.command(s.Program("initdb"), "--pgdata", s.DataDir(), "--username", superuser, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	listener, err := listen()
	if err != nil {
		return err
	}
	s.Addr = listener.Addr().String()
	return listener.Close()
}

func (s *Server) start() error {
	host, port, _ := net.SplitHostPort(s.Addr)
	args := []string{"-D", s.DataDir(), "-h", host, "-p", port, "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := s.command(s.Program("postgres"), args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	if err := s.await(); err != nil {
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, said)
	}
	return nil
}

func (s *Server) await() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.AdminURL("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(25 * time.Millisecond):
		}
	}
}
