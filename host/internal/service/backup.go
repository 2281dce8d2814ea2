package service

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/backup"
)

// Backup takes one of the whole store, which has every tenant's data.
func (s *Service) Backup(ctx context.Context, by api.Caller) (*backup.Stream, error) {
	if by.Role != api.RoleAdmin {
		return nil, api.Errorf(api.CodeForbidden, "to take a backup takes the role admin")
	}
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionBackup}); err != nil {
		return nil, err
	}
	return s.opts.Backups.Take(ctx)
}
