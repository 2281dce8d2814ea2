package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const defaultSchema = "holdfast"

var schemaName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,62}$`)

// A Target is a schema in a database, and the way to log in to it.
type Target struct {
	config    *pgconn.Config
	schema    string
	passwords []string
}

// Parse reads a connection URL. Its errors quote none of it, since in a
// malformed URL any part may be the password.
func Parse(text string) (*Target, error) {
	// A password that did not look like a placeholder would be masked.
	const form = "write it as postgres://<user>:<password>@<host>:<port>/<database>, alone on one line and without quotes, " +
		"and percent-encode any of @ / ? # % & and space within a part"
	scheme, rest, _ := strings.Cut(text, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the database's URL does not start with postgres://; " + form)
	}
	// Part of such a password would pass for a host or a database, which errors name.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("the database's URL is ambiguous; " + form)
	}
	config, err := pgconn.ParseConfig(text)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the database's URL names a certificate, key or service file that cannot be read: %w", unread.Err)
	}
	if err != nil {
		return nil, errors.New("the database's URL is malformed, or has a bad port or parameter such as sslmode; " + form)
	}

	t := &Target{config: config, schema: cmp.Or(config.RuntimeParams["search_path"], defaultSchema)}
	if !schemaName.MatchString(t.schema) {
		return nil, errors.New("search_path in the database's URL must be the name of one schema, made of a-z, 0-9 and _")
	}
	delete(config.RuntimeParams, "search_path")
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "holdfast")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, answerLimit)

	_, query, _ := strings.Cut(rest, "?")
	parameters, _ := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B")) // It gives those that it can read.
	for _, password := range []string{config.Password, parameters.Get("sslpassword")} {
		if password != "" {
			t.passwords = append(t.passwords, password)
		}
	}
	return t, nil
}

// Passwords returns the secrets that the target logs in with, wherever they came from.
func (t *Target) Passwords() []string { return t.passwords }
