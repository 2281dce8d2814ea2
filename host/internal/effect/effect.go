// Package effect carries out model calls and tool calls, and redacts all that
// they bring back. It knows nothing of the store: its caller commits each
// intent before a call and each result after it.
package effect

import (
	"strings"
	"unicode/utf8"

	"github.com/holdfast/holdfast/host/internal/redact"
)

// maxMessage bounds an error's text, which may quote an upstream service.
const maxMessage = 1 << 10

// safeMessage redacts a message and only then shortens it, since a secret that
// was cut in two would no longer be found.
func safeMessage(r *redact.Redactor, message string) (string, int) {
	message, masked := r.Text(message)
	return shorten(validUTF8(message), maxMessage), masked
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return s[:runeStart(s, limit)] + "…"
}

// runeStart moves an offset in valid UTF-8 back to the start of its character.
func runeStart(s string, i int) int {
	for i > 0 && i < len(s) && !utf8.RuneStart(s[i]) {
		i--
	}
	return i
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
