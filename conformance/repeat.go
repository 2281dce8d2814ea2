package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// repeat says how to run one scenario again.
func (o Options) repeat(scenario string) string {
	filter := "^" + regexp.QuoteMeta(scenario) + "$"
	if o.Repeat == nil {
		return fmt.Sprintf("Seed: %d, Filter: %#q", o.Seed, filter)
	}
	return shellLine(o.Repeat(o.Seed, filter))
}

// shellLine quotes words for a POSIX shell.
func shellLine(words []string) string {
	plain := regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)
	quoted := slices.Clone(words)
	for i, word := range words {
		// As the first word, a=b would set a variable.
		if !plain.MatchString(word) || i == 0 && strings.Contains(word, "=") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
