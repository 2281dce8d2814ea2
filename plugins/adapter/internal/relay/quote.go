package relay

import (
	"strconv"
	"strings"
)

// Quote returns a string, on one line, that YAML and TOML both read as s.
func Quote(s string) string { return `"` + escape(s) + `"` }

// QuoteList returns a list of strings, on one line, for YAML or TOML.
func QuoteList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// QuoteLines returns a TOML string that keeps the lines of s apart, for people to read.
func QuoteLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	return "\"\"\"\n" + strings.Join(lines, "\n") + `"""`
}

func escape(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '"', r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		// Claude Code ends the front matter at any "---", even inside a string.
		case r == '-' && strings.HasSuffix(b.String(), "--"), unsafeRune(r):
			b.WriteString(`\u` + strconv.FormatInt(0x10000+int64(r), 16)[1:])
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// unsafeRune reports those that YAML or TOML forbids, or may take for the end of a line.
func unsafeRune(r rune) bool {
	return r < ' ' || 0x7f <= r && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff
}
