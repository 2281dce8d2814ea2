// Package name holds the one rule for the names of agents, tenants, tools and
// the like. Config, writes and loads all use it, so a name that was accepted
// once is accepted always.
package name

import "fmt"

const maxLength = 64

// Check returns an error if s is not a valid name for what, such as "agent".
// It never trims or folds: two spellings must not reach one record.
func Check(what, s string) error {
	if valid(s) {
		return nil
	}
	// A name too long to be one is not echoed: cut short, a secret in it
	// would no longer be recognised.
	shown := fmt.Sprintf("%q", s)
	if len(s) > 4*maxLength {
		shown = fmt.Sprintf("of %d bytes", len(s))
	}
	return fmt.Errorf("%s name %s is not valid: use 1 to %d letters, digits, '_', '.' or '-', starting with a letter or digit",
		what, shown, maxLength)
}

func valid(s string) bool {
	for i, c := range []byte(s) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if !alphanumeric && (i == 0 || c != '_' && c != '.' && c != '-') {
			return false
		}
	}
	return s != "" && len(s) <= maxLength
}

// The host's own tools. No other tool may have their names.
const (
	AskUser        = "ask_user"
	Delegate       = "delegate"
	ReportFindings = "report_findings"
)

// IsBuiltinTool reports whether a tool is one of the host's own.
func IsBuiltinTool(tool string) bool {
	return tool == AskUser || tool == Delegate || tool == ReportFindings
}
