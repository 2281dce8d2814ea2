package subject

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

// credentialName leaves alone the tokens that are not credentials, such as
// max_tokens and page_token.
var credentialName = regexp.MustCompile(`((api|access|private|secret|subscription)key|secret|password|passphrase|credentials?|authorization|cookie|` +
	`(^|access|api|auth|bearer|private|refresh|security|session)token)$`)

// isCredential reports whether the name of a header or a setting is that of a credential.
func isCredential(name string) bool {
	return credentialName.MatchString(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)))
}

// CredentialIn returns the name of a property, at any depth of a JSON Schema,
// that takes a credential, or "" if there is none.
func CredentialIn(schema string) string { return credentialIn(gjson.Parse(schema)) }

func credentialIn(schema gjson.Result) (found string) {
	for name, property := range schema.Get("properties").ForEach {
		forbidden := property.Type == gjson.False
		if !forbidden && (isCredential(name.Str) || property.Get("format").Str == "password") {
			return name.Str
		}
	}
	for _, part := range schema.ForEach {
		if part.Type == gjson.JSON && found == "" {
			found = credentialIn(part)
		}
	}
	return found
}

func (s *Subject) checkNoCredential() error {
	if setting := CredentialIn(s.Info.ConfigSchema); setting != "" {
		return fmt.Errorf("its config schema asks for %q: remove that, since a plugin never sees a credential; "+
			"the host adds a provider's secret to each request itself", setting)
	}
	for _, c := range s.Info.Capabilities {
		storage := s.Info.Kind == abi.KindLedger && (c == abi.CapSQL || c == abi.CapFiles)
		if c != abi.CapLog && !storage {
			return fmt.Errorf("it asks for the capability %q, which no %s is granted: remove it from the description", c, s.Info.Kind)
		}
	}
	return nil
}
