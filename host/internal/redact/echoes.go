package redact

import (
	"encoding/json"
	"slices"
	"strings"
)

// minOverlap is the least that two secrets must share to be taken as
// overlapping. Less happens by chance, and would let whole echoes through.
const minOverlap = 6

// Echoes masks known secrets in an upstream frame or header, for a provider
// plugin to read. A frame that is JSON stays so. If nothing is masked, it returns b.
//
// It leaves a match alone if that may be a piece of a longer secret which goes on
// in a neighboring frame. Masking the piece would hide the rest from the [Stream]
// that reads the decoded text.
func (r *Redactor) Echoes(b []byte) ([]byte, int) {
	if r.known == nil {
		return b, 0
	}
	s := string(b)
	spans := r.find(s, r.known, false)
	if len(spans) == 0 {
		return b, 0
	}
	spans = r.known.withoutPieces(s, widen(s, spans))
	var n int
	if json.Valid(b) {
		s, n = r.maskJSON(s, spans, false)
	} else {
		s, n = maskSpans(s, spans)
	}
	if n == 0 {
		return b, 0
	}
	return []byte(s), n
}

// withoutPieces drops each span that another pattern could reach from outside
// the quotes around it, or from outside s.
func (d *dictionary) withoutPieces(s string, spans []span) []span {
	seen := map[string][]surround{}
	from, to := 0, nextQuote(s, 0)
	return slices.DeleteFunc(spans, func(sp span) bool {
		for to < sp.start {
			from, to = to+1, nextQuote(s, to+1)
		}
		before := s[from:sp.start]
		for to < sp.end {
			from, to = to+1, nextQuote(s, to+1)
		}
		match := plain(s[sp.start:sp.end], false)
		if _, ok := seen[match]; !ok {
			seen[match] = d.surrounds(match)
		}
		return slices.ContainsFunc(seen[match], func(o surround) bool { return o.runsPast(before, s[sp.end:to]) })
	})
}

// A surround is what a pattern has on each side of a match that it overlaps.
type surround struct{ before, after string }

// surrounds searches all patterns, which is affordable because echoes are rare.
func (d *dictionary) surrounds(match string) []surround {
	if len(match) < minOverlap {
		return nil
	}
	var all []surround
	head, tail := match[:minOverlap], match[len(match)-minOverlap:]
	for _, p := range d.plainPatterns() {
		if !strings.Contains(p, head) && !strings.Contains(p, tail) || strings.Contains(match, p) {
			continue
		}
		for k := range len(p) - minOverlap + 1 {
			if n := min(len(match), len(p)-k); p[k:k+n] == match[:n] {
				all = append(all, surround{p[:k], p[k+n:]})
			}
			if n := k + minOverlap; n < len(match) && strings.HasSuffix(match, p[:n]) {
				all = append(all, surround{"", p[n:]})
			}
		}
	}
	return all
}

// runsPast reports whether the surround agrees with the text on each side of a
// match, and goes further than that text on at least one.
func (o surround) runsPast(before, after string) bool {
	const spelling = 36 // of one byte, as \uXXXX twice over
	after = plain(after[:min(len(after), spelling*len(o.after))], true)
	endsEarly := len(after) < len(o.after) && strings.HasPrefix(o.after, after)
	if !endsEarly && !strings.HasPrefix(after, o.after) {
		return false
	}
	before = plain(before[max(0, len(before)-spelling*len(o.before)):], false)
	startsLate := len(before) < len(o.before) && strings.HasSuffix(o.before, before)
	return startsLate || endsEarly && strings.HasSuffix(before, o.before)
}

// plain undoes all escapes, so that two spellings of a text compare equal.
// If s may go on, an unfinished escape at its end is left out.
func plain(s string, mayGoOn bool) string {
	if !strings.ContainsAny(s, `\%+`) {
		return s
	}
	d := decoder{text: s}
	var out []byte
	for i := 0; i < len(s); {
		c := d.at(i, maxLayers)
		if d.short && mayGoOn {
			break
		}
		out, i = c.appendTo(out), c.end
	}
	return string(out)
}

func plainAll(patterns []string) []string {
	all := make([]string, len(patterns))
	for i, p := range patterns {
		all[i] = plain(p, false)
	}
	return all
}
