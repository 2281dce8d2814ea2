package redact

import "strings"

// wrappedLine is the length of the shortest lines into which tools wrap base64 and hex.
const wrappedLine = 60

// inWrapped holds the bytes of such a line, which may have escapes.
var inWrapped = newClass(digits + lowerCase + upperCase + `+/-_\%`)

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }

// endsWrapped reports whether a line break after s would end a line of base64 or hex.
func endsWrapped(s string) bool {
	s = strings.TrimSuffix(s, "\r")
	return len(s) >= wrappedLine && inWrapped.holdsAll(s[len(s)-wrappedLine:])
}

// nextWrap returns the first offset from i on that is too near the end of such a
// line for the filter to judge, or len(s). Like nextLongWord, it leaves most bytes unread.
func nextWrap(s string, i int) int {
	for end := max(i+1, wrappedLine); end < len(s); {
		start := end
		for start > end-wrappedLine && inWrapped[s[start-1]] {
			start--
		}
		if start == end-wrappedLine {
			if end = inWrapped.skip(s, end, len(s)); end < len(s) && isLineBreak(rune(s[end])) {
				return max(i, end-MinLength+1)
			}
			start = end + 1
		}
		end = start + wrappedLine
	}
	return len(s)
}
