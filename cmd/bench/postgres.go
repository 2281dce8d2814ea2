package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
)

func findPostgres() string {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(debian) > 0 {
		return debian[len(debian)-1]
	}
	if initdb, err := findProgram("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	return ""
}

// startPostgres starts a new cluster with default settings, so with every commit synced.
func (r *rig) startPostgres(ctx context.Context) (url string, err error) {
	initdb, err := findProgram(filepath.Join(r.postgres, "initdb"))
	if err != nil {
		return "", fmt.Errorf("install PostgreSQL, or give its programs with -postgres: %w", err)
	}
	dir := filepath.Join(r.dir, "postgres")
	owner, err := makeClusterDir(dir)
	if err != nil {
		return "", err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(initdb), name), append(args, "-D", dir)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if out, err := command("initdb", "-U", "bench", "-A", "trust", "-E", "UTF8", "--locale=C").CombinedOutput(); err != nil {
		return "", fmt.Errorf("initdb: %w\n%s", err, out)
	}
	addresses, err := freeAddresses(1)
	if err != nil {
		return "", err
	}
	ip, port, _ := net.SplitHostPort(addresses[0])
	server, err := r.start(databaseCPU, command("postgres", "-h", ip, "-p", port, "-c", "unix_socket_directories="))
	if err != nil {
		return "", err
	}
	url = "postgres://bench@" + addresses[0] + "/postgres?sslmode=disable"
	return url, server.await(ctx, func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// makeClusterDir returns whom to run as, if not ourselves: PostgreSQL refuses root.
func makeClusterDir(dir string) (*syscall.Credential, error) {
	if err := os.Mkdir(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
