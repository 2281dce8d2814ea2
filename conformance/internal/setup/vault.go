package setup

import (
	"math/rand/v2"
	"slices"
)

const (
	admin = "admin"
	// ownKey has a value only where a vault gives it one.
	ownKey = "own_key"
)

// WithVault returns the set-up with what the profile "vault" adds.
func (s Setup) WithVault(at Addresses) Setup {
	post := at.tool("post", "once", "Post a letter.")
	post.Secret = ownKey
	s.Tokens = append(slices.Clip(s.Tokens), Token{Subject: admin, Tenant: "acme", Role: admin, Env: "CONFORM_TOKEN_ADMIN"})
	s.Secrets = append(slices.Clip(s.Secrets), Secret{Name: ownKey, Vault: true})
	s.Tools = append(slices.Clip(s.Tools), post)
	s.Agents = append(slices.Clip(s.Agents), Agent{Name: "courier", Instructions: "Carry the mail.", Tools: []string{"search", "post"}, Sealable: true})
	return s
}

// AddVault draws the admin's token, and the values that a target learns only from
// requests. It returns those of them that may serve as a bearer token.
func (v Values) AddVault(r *rand.Rand) (credentials []string) {
	drawn := NewValues(r)
	v[TokenName(admin)], v["vault_password"] = drawn[ModelKey], drawn["password"]
	for _, name := range []string{"tenant_key", "subject_key", "outsider_key", "next_key"} {
		v[name] = NewValues(r)[ModelKey]
		credentials = append(credentials, v[name])
	}
	return credentials
}
