package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
)

// SetSecret gives a secret its next version. It is masked in the tenant's text from
// this moment, and used by the next call of each provider or tool that names it.
func (c *Client) SetSecret(ctx context.Context, ref api.SecretRef, value api.SecretValue) (api.Secret, error) {
	secret, err := c.host.service.SetSecret(ctx, c.caller, ref, value)
	return secret, c.public(err)
}

// DeleteSecret withdraws a secret, and leaves a tombstone. It is safe to repeat.
func (c *Client) DeleteSecret(ctx context.Context, ref api.SecretRef) (api.Secret, error) {
	secret, err := c.host.service.DeleteSecret(ctx, c.caller, ref)
	return secret, c.public(err)
}

// Secret describes a secret. Nothing returns its value.
func (c *Client) Secret(ctx context.Context, ref api.SecretRef) (api.Secret, error) {
	secret, err := c.host.service.Secret(ctx, c.caller, ref)
	return secret, c.public(err)
}

// Secrets describes the tenant's vault. A client sees only its own subject's secrets.
func (c *Client) Secrets(ctx context.Context) (api.Vault, error) {
	vault, err := c.host.service.Secrets(ctx, c.caller)
	return vault, c.public(err)
}

// Rotate gives the tenant a new key, which takes the operator role, or the host a new
// root key, which takes admin. With [Options.Keys], rotate in the key service first:
// this then wraps everything afresh, and the old key may go once it has returned.
func (c *Client) Rotate(ctx context.Context, rotation api.NewRotation) (api.Rotation, error) {
	receipt, err := c.host.service.Rotate(ctx, c.caller, rotation)
	return receipt, c.public(err)
}

// Shred destroys the tenant's vault, which then takes no more secrets. There is
// no undo. It takes the operator role.
func (c *Client) Shred(ctx context.Context, shred api.NewShred) (api.Vault, error) {
	vault, err := c.host.service.Shred(ctx, c.caller, shred.Reason)
	return vault, c.public(err)
}
