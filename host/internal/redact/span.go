package redact

import (
	"cmp"
	"slices"
	"strings"
)

// A span is the bytes of a text from start up to end.
type span struct{ start, end int }

func sortSpans(spans []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
}

// appendSpan adds sp to spans, as part of the last one if the two overlap.
func appendSpan(spans []span, sp span) []span {
	if n := len(spans) - 1; n >= 0 && sp.start < spans[n].end && spans[n].start < sp.end {
		spans[n] = span{min(spans[n].start, sp.start), max(spans[n].end, sp.end)}
		return spans
	}
	return append(spans, sp)
}

// merge sorts spans and joins those that overlap. Those that only touch stay
// apart, so that two secrets in a row count as two.
func merge(spans []span) []span {
	sortSpans(spans)
	merged := spans[:0]
	for _, sp := range spans {
		merged = appendSpan(merged, sp)
	}
	return merged
}

// maskSpans puts a mask in the place of each of the merged spans.
func maskSpans(s string, spans []span) (string, int) {
	if len(spans) == 0 {
		return s, 0
	}
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, sp := range spans {
		out.WriteString(s[done:sp.start])
		out.WriteString(Mask)
		done = sp.end
	}
	out.WriteString(s[done:])
	return out.String(), len(spans)
}

// insideMask reports whether offset i falls between two bytes of a mask in s.
func insideMask(s string, i int) bool {
	return strings.Contains(s[max(0, i-len(Mask)+1):min(len(s), i+len(Mask)-1)], Mask)
}

// partialAtEnd returns the offset at which s ends with the start of word, but
// not all of it. If it does not, the offset is len(s).
func partialAtEnd(s, word string) int {
	i := max(0, len(s)-len(word)+1)
	for i < len(s) && (s[i] != word[0] || !strings.HasPrefix(word, s[i:])) {
		i++
	}
	return i
}
