package member

import "strings"

// Hole stands in a document for text that may be long. No JSON has it.
const Hole = "\x00"

// Quote writes text as a string.
func Quote(text string) string { return Fill(Hole, strings.ToValidUTF8(text, "\ufffd")) }

// Fill puts the text in the document's hole, as a string. It makes one copy, of
// the right size: the longest result would not fit a plugin's memory many times over.
func Fill(document, text string) string {
	before, after, found := strings.Cut(document, Hole)
	if !found {
		return document
	}
	size := len(document) + len(text) + 1
	for i := range len(text) {
		if mayEscape(text[i]) {
			escaped, width := escape(text[i:])
			size += len(escaped) - width
		}
	}
	var b strings.Builder
	b.Grow(size)
	b.WriteString(before)
	b.WriteByte('"')
	start := 0
	for i := range len(text) {
		if mayEscape(text[i]) {
			escaped, width := escape(text[i:])
			b.WriteString(text[start:i])
			b.WriteString(escaped)
			start = i + width
		}
	}
	b.WriteString(text[start:])
	b.WriteByte('"')
	b.WriteString(after)
	return b.String()
}

func mayEscape(c byte) bool { return c < ' ' || c == '"' || c == '\\' || c == 0xc2 || c == 0xe2 }

const controls = `\u0000\u0001\u0002\u0003\u0004\u0005\u0006\u0007\u0008\u0009\u000a\u000b\u000c\u000d\u000e\u000f` +
	`\u0010\u0011\u0012\u0013\u0014\u0015\u0016\u0017\u0018\u0019\u001a\u001b\u001c\u001d\u001e\u001f`

// escape gives what stands for the first width bytes of text, which may be none.
func escape(text string) (escaped string, width int) {
	switch c := text[0]; {
	case c == '"':
		return `\"`, 1
	case c == '\\':
		return `\\`, 1
	case c == '\n':
		return `\n`, 1
	case c == '\r':
		return `\r`, 1
	case c == '\t':
		return `\t`, 1
	case c < ' ':
		return controls[6*int(c):][:6], 1
	// JSON allows these three, but many clients in Python end an event's line at them.
	case strings.HasPrefix(text, "\u0085"):
		return `\u0085`, 2
	case strings.HasPrefix(text, "\u2028"):
		return `\u2028`, 3
	case strings.HasPrefix(text, "\u2029"):
		return `\u2029`, 3
	}
	return "", 0
}
