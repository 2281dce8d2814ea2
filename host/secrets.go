package host

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// secrets are the values that the host knows, and so can mask.
type secrets struct {
	named map[string]string
	// tokens gives the caller for each token's value.
	tokens   map[string]api.Caller
	root     rootKey
	warnings []string
}

func readSecrets(cfg config.Config) (*secrets, error) {
	s := &secrets{named: map[string]string{}, tokens: map[string]api.Caller{}}
	for _, name := range slices.Sorted(maps.Keys(cfg.Secrets)) {
		value, err := cfg.Secrets[name].Read()
		if err != nil {
			return nil, fmt.Errorf("secrets.%s: %w", name, err)
		}
		s.named[name] = value
		s.checkLength("secrets."+name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tokens)) {
		token := cfg.Tokens[name]
		value, err := token.Read()
		// A token that is not at hand lets nobody in, which harms no command that serves nobody.
		if value = strings.TrimSpace(value); err != nil || value == "" {
			continue
		}
		if other, taken := s.tokens[value]; taken {
			return nil, fmt.Errorf("tokens.%s and tokens.%s have the same value; give each its own", other.Subject, name)
		}
		s.tokens[value] = api.Caller{Tenant: token.Tenant, Subject: name, Role: api.Role(token.Role), ByToken: true}
		s.checkLength("tokens."+name, value)
	}
	var err error
	s.root, err = findRootKey(cfg.DataDir)
	return s, err
}

func (s *secrets) checkLength(key, value string) {
	if len(value) < redact.MinLength {
		s.warnings = append(s.warnings, fmt.Sprintf("%s is under %d bytes, so it is used but not masked", key, redact.MinLength))
	}
}

func (s *secrets) values() []string {
	all := []string{base64.RawStdEncoding.EncodeToString(s.root.key)}
	return slices.AppendSeq(slices.AppendSeq(all, maps.Values(s.named)), maps.Keys(s.tokens))
}
