package main

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

// startDBOSOnSQLite brings its own pool, since the one that DBOS makes does not sync its commits.
func startDBOSOnSQLite(ctx context.Context, r *rig) (engine, error) {
	const connections = 8
	db, err := sql.Open("sqlite", filepath.Join(r.dir, "dbos.db")+"?_txlock=immediate&_pragma=busy_timeout(5000)"+
		"&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err != nil {
		return engine{}, err
	}
	r.onStop(func() { db.Close() })
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return r.startDBOS(ctx, dbos.Config{SQLiteSystemDB: db})
}

func startDBOSOnPostgres(ctx context.Context, r *rig) (engine, error) {
	url, err := r.startPostgres(ctx)
	if err != nil {
		return engine{}, err
	}
	return r.startDBOS(ctx, dbos.Config{DatabaseURL: url})
}

// startDBOS runs it in the callers' process, as it is a library. So it pays for no HTTP.
func (r *rig) startDBOS(ctx context.Context, config dbos.Config) (engine, error) {
	config.AppName, config.Logger = "bench", slog.New(warningsOnly())
	library, err := dbos.NewContext(ctx, config)
	if err != nil {
		return engine{}, err
	}
	r.onStop(func() { _ = dbos.Shutdown(library, 5*time.Second) }) // Its data is thrown away.
	steps := new(atomic.Int64)
	workflow := func(ctx dbos.Context, text string) (string, error) {
		return dbos.RunAsStep(ctx, func(context.Context) (string, error) {
			steps.Add(1)
			return text, nil
		})
	}
	dbos.RegisterWorkflow(library, workflow)
	call := func(j *job) error {
		text := string(j.text[:])
		handle, err := dbos.RunWorkflow(library, workflow, text, dbos.WithWorkflowID(string(j.key[:])))
		if err != nil {
			return err
		}
		result, err := handle.GetResult()
		if err == nil && result != text {
			err = fmt.Errorf("a wrong result: %.400q", result)
		}
		return err
	}
	return engine{connect: func(context.Context, int) (caller, error) { return call, nil }, steps: steps}, dbos.Launch(library)
}

func warningsOnly() slog.Handler {
	return slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
}
