package catalog

import (
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/egress"
)

// A Vault has the tenants' own secrets. Lookup returns nil if there is none of the name.
type Vault interface {
	Lookup(tenant, subject, name string) (fields map[string]string, err error)
}

// Secret returns the fields of a secret, for reading only: the subject's, or else the
// tenant's, or else the config's. An error says what the operator can do about it.
func (c *Catalog) Secret(by api.Caller, name string) (map[string]string, error) {
	fields, _, err := c.secret(by, name)
	return fields, err
}

func (c *Catalog) secret(by api.Caller, name string) (map[string]string, api.CredentialSource, error) {
	if c.Vault != nil {
		fields, err := c.Vault.Lookup(by.Tenant, by.Subject, name)
		if coded, ok := errors.AsType[*api.Error](err); ok {
			return nil, "", fmt.Errorf("%s; set it again, or delete it", coded.Message)
		} else if fields != nil {
			return fields, api.FromVault, nil
		}
	}
	if value := c.Credentials[name]; value != "" {
		return map[string]string{api.DefaultField: value}, api.FromConfig, nil
	}
	return nil, "", fmt.Errorf("secret %q is not set for this subject or tenant; set it with holdfast secret set", name)
}

// Credential returns a secret's value for a header. With no name it is empty.
func (c *Catalog) Credential(by api.Caller, name string) (string, error) {
	value, _, err := c.credential(by, name)
	return value, err
}

func (c *Catalog) credential(by api.Caller, name string) (string, api.CredentialSource, error) {
	if name == "" {
		return "", "", nil
	}
	fields, source, err := c.secret(by, name)
	value := fields[api.DefaultField]
	if err == nil && (value == "" || egress.CheckSecret(value) != nil) {
		return "", "", fmt.Errorf("secret %q cannot go in a header; set it to a single value on one line", name)
	}
	return value, source, err
}
