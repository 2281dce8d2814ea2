package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast/holdfast/host/config"
)

const (
	// conformURLEnv gives each copy the URL of its scenario's database.
	conformURLEnv = "CONFORM_DATABASE_URL"
	// conformSQLTimeout bounds a statement, with its connection.
	conformSQLTimeout = time.Minute
)

// conformLease leaves most of the takeover time for the takeover itself, on a machine that many copies share.
func conformLease(takeoverSeconds float64) time.Duration {
	const shortest = 500 * time.Millisecond
	return max(shortest, time.Duration(takeoverSeconds*float64(time.Second))/5).Round(time.Millisecond)
}

// usePostgres gives Holdfast's own copies their storage, if the profile "cluster" is asked for.
func (f *conformFlags) usePostgres(ctx context.Context, itself bool) error {
	switch wanted := itself && slices.Contains(f.Profiles, "cluster"); {
	case !wanted && f.postgresEnv == "":
		return nil
	case !wanted:
		return errors.New("--postgres-env is for Holdfast's own copies; give it with --profile cluster, and with no command")
	case f.postgresEnv == "":
		return errors.New("in the profile cluster Holdfast's copies share a PostgreSQL server; " +
			"put its URL in an environment variable, and name that with --postgres-env")
	}
	server, err := conformPostgresAt(f.postgresEnv)
	if err != nil {
		return fmt.Errorf("--postgres-env: %w", err)
	}
	// Better to hear of it now than once a scenario.
	_, remove, err := server.newStore(ctx, "conform_"+rand.Text())
	if err == nil {
		err = remove()
	}
	if err != nil {
		return exitError{exitUnjudged, fmt.Errorf("--postgres-env: %w", err)}
	}
	f.NewStore = server.newStore
	return nil
}

var errNoVariable = errors.New("no variable of that name is set; give the name of one that holds the URL, not the URL itself")

// A conformPostgres is a server on which each scenario gets a database of its own.
// The database that the URL names is only connected to.
type conformPostgres struct{ url *url.URL }

// conformPostgresAt reads the URL in a variable. Its errors quote neither, since a password may be in either.
func conformPostgresAt(variable string) (conformPostgres, error) {
	text, err := config.Secret{Env: variable}.Read()
	if err != nil {
		return conformPostgres{}, errNoVariable
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || u.Hostname() == "" && u.Query().Get("host") == "" {
		return conformPostgres{}, errors.New("the variable must hold a URL that names its host, such as postgres://user:password@127.0.0.1:5432/postgres")
	}
	return conformPostgres{u}, nil
}

// newStore makes a database and a root key. A name that is taken is an error,
// so remove drops nothing but what was made here.
func (p conformPostgres) newStore(ctx context.Context, name string) (env []string, remove func() error, err error) {
	own, err := p.urlOf(name)
	if err != nil {
		return nil, nil, err
	}
	// An interruption must not lose the news that the database is there.
	ctx = context.WithoutCancel(ctx)
	quoted := pgx.Identifier{name}.Sanitize()
	if err := p.exec(ctx, "CREATE DATABASE "+quoted+" TEMPLATE template0"); err != nil {
		return nil, nil, fmt.Errorf("make a database, for which the server must be up and the role must have CREATEDB: %w", err)
	}
	env = []string{conformURLEnv + "=" + own, "HOLDFAST_KEY=" + newRootKey()}
	return env, func() error {
		if err := p.exec(ctx, "DROP DATABASE "+quoted+" WITH (FORCE)"); err != nil {
			return fmt.Errorf("drop the database %s: %w", name, err)
		}
		return nil
	}, nil
}

// urlOf returns the URL of another database on the server.
func (p conformPostgres) urlOf(database string) (string, error) {
	u := *p.url
	u.Path, u.RawPath = "/"+database, ""
	// A parameter would win over the path, and lead the copies to the user's data.
	switch c, err := pgx.ParseConfig(u.String()); {
	case err != nil:
		return "", err
	case c.Database != database:
		return "", errors.New("the URL names its database in a parameter; name it in the path instead")
	}
	return u.String(), nil
}

func (p conformPostgres) exec(ctx context.Context, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, conformSQLTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.url.String())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// newRootKey returns a value for HOLDFAST_KEY, since a host makes no key for a shared ledger.
func newRootKey() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return base64.StdEncoding.EncodeToString(key)
}
