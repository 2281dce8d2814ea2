package host

import (
	"fmt"

	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/postgres"
)

// database returns the PostgreSQL database that a ledger's config names, or nil. Its password is masked from now on.
func (h *Host) database(cfg config.Ledger) (*postgres.Target, error) {
	source, ok := cfg.DatabaseURL()
	if !ok {
		return nil, nil
	}
	url, err := source.Read()
	if err != nil {
		return nil, fmt.Errorf("the database's URL: %w", err)
	}
	target, err := postgres.Parse(url)
	if err != nil {
		return nil, err
	}
	h.secrets.Add(target.Passwords()...)
	return target, nil
}
