package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
)

// conformSchemaPrefix and a server's port name the schema that it keeps its ledger in.
const conformSchemaPrefix = "conform_"

// conformSchemas gives each server of the core profiles a schema in one PostgreSQL database.
type conformSchemas struct{ database *url.URL }

// newConformSchemas also sets a root key for the servers to inherit.
func newConformSchemas(databaseURL string) (conformSchemas, error) {
	database, err := url.Parse(databaseURL)
	if err != nil || !strings.HasPrefix(database.Scheme, "postgres") || database.Query().Has("search_path") {
		return conformSchemas{}, errors.New("the variable that --postgres-env names must hold a postgres:// URL, with no search_path")
	}
	return conformSchemas{database}, os.Setenv("HOLDFAST_KEY", newRootKey())
}

// writeURL writes a server's URL to a file beside its config, and returns the path.
func (c conformSchemas) writeURL(s setup.Setup, dir string) (string, error) {
	_, port, err := net.SplitHostPort(s.Listen)
	if err != nil {
		return "", err
	}
	own, path := *c.database, filepath.Join(dir, "database.url")
	own.RawQuery = strings.TrimPrefix(own.RawQuery+"&search_path="+conformSchemaPrefix+port, "&")
	return path, os.WriteFile(path, []byte(own.String()), 0o600)
}

// usePsql resets and dumps the schemas with PostgreSQL's own programs, which get the password from their environment.
func (c conformSchemas) usePsql(opts *conformance.Options) error {
	const variable = "CONFORM_PSQL_URL"
	opts.ResetCommand = fmt.Sprintf(`psql -Xqw -c "DROP SCHEMA IF EXISTS %s$CONFORM_PORT CASCADE" "$%s"`, conformSchemaPrefix, variable)
	opts.DumpCommand = fmt.Sprintf(`pg_dump -w --data-only --schema "%s$CONFORM_PORT" "$%s"`, conformSchemaPrefix, variable)
	opts.Parallel = 4

	bare := *c.database
	if password, ok := bare.User.Password(); ok {
		bare.User = url.User(bare.User.Username())
		if err := os.Setenv("PGPASSWORD", password); err != nil {
			return err
		}
	}
	return os.Setenv(variable, bare.String())
}
