package service

import (
	"cmp"
	"context"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// SetSecret sets one, and resumes the runs that were paused for want of it.
func (s *Service) SetSecret(ctx context.Context, by api.Caller, ref api.SecretRef, value api.SecretValue) (api.Secret, error) {
	if err := s.mayKeep(ctx, by, &ref); err != nil {
		return api.Secret{}, err
	}
	secret, err := s.opts.Vault.Set(ctx, by, ref, value)
	return secret, s.unblockAfter(ctx, by, err)
}

// DeleteSecret deletes one. No call that is decided afterwards uses it.
func (s *Service) DeleteSecret(ctx context.Context, by api.Caller, ref api.SecretRef) (api.Secret, error) {
	if err := s.mayKeep(ctx, by, &ref); err != nil {
		return api.Secret{}, err
	}
	secret, err := s.opts.Vault.Delete(ctx, by, ref)
	return secret, s.unblockAfter(ctx, by, err)
}

// unblockAfter follows a change of the vault, which stands whatever becomes of the runs.
func (s *Service) unblockAfter(ctx context.Context, by api.Caller, err error) error {
	if err == nil {
		_ = s.engine.Unblock(ctx, by.Tenant) // it goes on to the end regardless
	}
	return s.announce(ctx, store.Vault, by.Tenant, err)
}

// Secret returns what can be read of one.
func (s *Service) Secret(ctx context.Context, by api.Caller, ref api.SecretRef) (api.Secret, error) {
	if err := s.mayKeep(ctx, by, &ref); err != nil {
		return api.Secret{}, err
	}
	return s.opts.Vault.Get(by.Tenant, ref)
}

// Secrets lists the tenant's, or a client's own.
func (s *Service) Secrets(ctx context.Context, by api.Caller) (api.Vault, error) {
	var ref api.SecretRef
	if err := s.mayKeep(ctx, by, &ref); err != nil {
		return api.Vault{}, err
	}
	return s.opts.Vault.List(by.Tenant, ref.Subject), nil
}

// mayKeep holds a client to its own subject's secrets.
func (s *Service) mayKeep(ctx context.Context, by api.Caller, ref *api.SecretRef) error {
	if by.Role == api.RoleClient {
		if ref.Subject = cmp.Or(ref.Subject, by.Subject); ref.Subject != by.Subject {
			return api.Errorf(api.CodeForbidden, "to manage another subject's secrets takes the role operator or admin")
		}
	}
	return s.authorizeCurrent(ctx, api.Access{Caller: by, Action: api.ActionSecrets, Secret: ref.Name})
}

// Rotate gives the tenant, or the host, a new key.
func (s *Service) Rotate(ctx context.Context, by api.Caller, n api.NewRotation) (api.Rotation, error) {
	action := api.ActionRotate
	if n.Root {
		action = api.ActionRotateRoot
	}
	if err := s.authorizeCurrent(ctx, api.Access{Caller: by, Action: action}); err != nil {
		return api.Rotation{}, err
	}
	// Once it is answered, no host has the old key in memory.
	receipt, err := s.opts.Vault.Rotate(ctx, by, n)
	return receipt, s.announce(ctx, store.Vault, by.Tenant, err)
}

// Shred destroys the tenant's vault for good.
func (s *Service) Shred(ctx context.Context, by api.Caller, reason string) (api.Vault, error) {
	if err := s.authorize(ctx, api.Access{Caller: by, Action: api.ActionShred}); err != nil {
		return api.Vault{}, err
	}
	// If the ledger is away, the vault is still closed here.
	_ = s.peers.CatchUp(ctx)
	reason, _, err := s.remark(by.Tenant, "reason", reason)
	if err == nil {
		err = s.opts.Vault.Shred(ctx, by, reason)
	}
	return s.opts.Vault.List(by.Tenant, ""), s.unblockAfter(ctx, by, err)
}
