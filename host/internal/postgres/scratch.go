package postgres

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Scratch returns the same database with a schema that does not exist yet, and a function that drops that schema.
func (t *Target) Scratch() (scratch *Target, drop func(context.Context) error) {
	scratch = &Target{config: t.config, passwords: t.passwords, schema: "holdfast_test_" + strings.ToLower(rand.Text())}
	return scratch, func(ctx context.Context) error {
		c, err := scratch.connect(ctx, false)
		if err != nil {
			return err
		}
		defer c.close()
		return c.exec(ctx, `DROP SCHEMA IF EXISTS `+pgx.Identifier{scratch.schema}.Sanitize()+` CASCADE`)
	}
}
