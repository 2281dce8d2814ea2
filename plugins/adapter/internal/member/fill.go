package member

import "strings"

// Hole stands in a document for text that may be long. No JSON has it.
const Hole = "\x00"

// Fill puts the text in the document's hole, as a string. It makes one copy, of
// the right size: the longest result would not fit a plugin's memory many times over.
func Fill(document, text string) string {
	before, after, found := strings.Cut(document, Hole)
	if !found {
		return document
	}
	size := len(document) + len(text) + 1
	for i := range len(text) {
		if escapes(text[i]) {
			size += len(escape(text[i])) - 1
		}
	}
	var b strings.Builder
	b.Grow(size)
	b.WriteString(before + `"`)
	start := 0
	for i := range len(text) {
		if escapes(text[i]) {
			b.WriteString(text[start:i])
			b.WriteString(escape(text[i]))
			start = i + 1
		}
	}
	b.WriteString(text[start:])
	b.WriteString(`"` + after)
	return b.String()
}

func escapes(c byte) bool { return c < ' ' || c == '"' || c == '\\' }

func escape(c byte) string {
	if i := strings.IndexByte("\"\\\n\r\t", c); i >= 0 {
		return `\"\\\n\r\t`[2*i:][:2]
	}
	return strings.Trim(Quote(string(rune(c))), `"`)
}
