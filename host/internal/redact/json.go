package redact

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// JSON masks the secrets in a JSON document and keeps its structure. A number
// that holds a secret becomes a string, and a masked member name gets a suffix if
// it would repeat another. All else stays byte for byte. If s is not JSON, it is
// redacted as text.
func (r *Redactor) JSON(s string) (string, int) {
	// Known secrets are sought in the whole, since one may itself be JSON.
	known := r.find(s, r.known, false)
	mayHaveShapes := r.shapes && (r.showsShape(s) || strings.Contains(s, `\`) && r.showsShape(unescape(s)))
	if len(known) == 0 && !mayHaveShapes {
		return s, 0
	}
	if !json.Valid([]byte(s)) {
		return r.Text(s)
	}
	known = widen(s, known)
	if mayHaveShapes {
		known = merge(append(known, blocksInValues(s)...))
	}
	return r.maskJSON(s, known, mayHaveShapes)
}

// showsShape reports whether s has a shape, or the header of a key whose lines may be other strings.
func (r *Redactor) showsShape(s string) bool {
	return strings.Contains(s, blockHeader) || len(r.find(s, nil, true)) > 0
}

// An edit is a token of a document, and its new text if it has one.
type edit struct {
	span
	text string
}

var inNumber = newClass(digits + "+-.eE")

// maskJSON masks what the known spans cover of a valid document's strings and
// numbers, and any shapes in its strings.
func (r *Redactor) maskJSON(s string, known []span, shapes bool) (string, int) {
	var (
		edits   []edit
		names   []edit // of the members of all open objects
		objects []int  // where each open object's names start
		masks   int
	)
	for i := 0; i < len(s); {
		token := edit{span: span{i, i + 1}}
		for len(known) > 0 && known[0].end <= i {
			known = known[1:]
		}
		switch c := s[i]; {
		case c == '{':
			objects = append(objects, len(names))
		case c == '}':
			first := objects[len(objects)-1]
			edits = appendNames(edits, s, names[first:])
			names, objects = names[:first], objects[:len(objects)-1]
		case c == '-' || decimal[c]:
			token.end = inNumber.skip(s, i, len(s))
			if len(known) > 0 && known[0].start < token.end {
				edits = append(edits, edit{token.span, `"` + Mask + `"`})
				masks++
			}
		case c == '"':
			token.end = nextQuote(s, i+1) + 1
			content := s[i+1 : token.end-1]
			spans := clip(known, span{i + 1, token.end - 1})
			if shapes {
				spans = append(spans, spelledIn(content, r.find(unescape(content), nil, true))...)
			}
			if masked, n := maskSpans(content, merge(spans)); n > 0 {
				token.text = `"` + masked + `"`
				masks += n
			}
			if followsName(s[token.end:]) {
				names = append(names, token)
			} else if token.text != "" {
				edits = append(edits, token)
			}
		}
		i = token.end
	}
	return applyEdits(s, edits), masks
}

// appendNames adds edits for the masked names of one object, each made unique.
func appendNames(edits []edit, s string, names []edit) []edit {
	if !slices.ContainsFunc(names, func(name edit) bool { return name.text != "" }) {
		return edits
	}
	taken := map[string]bool{}
	// Readers put U+FFFD for each invalid byte, so names that differ only there are equal.
	key := func(quoted string) string { return string([]rune(unescape(quoted))) }
	for _, name := range names {
		if name.text == "" {
			taken[key(s[name.start:name.end])] = true
		}
	}
	serial := 1
	for _, name := range names {
		if name.text == "" {
			continue
		}
		for stem := name.text[:len(name.text)-1]; taken[key(name.text)]; {
			serial++
			name.text = stem + "#" + strconv.Itoa(serial) + `"`
		}
		taken[key(name.text)] = true
		edits = append(edits, name)
	}
	return edits
}

func applyEdits(s string, edits []edit) string {
	if len(edits) == 0 {
		return s
	}
	slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(s[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	out.WriteString(s[done:])
	return out.String()
}

// clip returns the parts of the merged spans that lie in bounds, as offsets from its start.
func clip(spans []span, bounds span) []span {
	var parts []span
	for _, sp := range spans {
		if sp.start >= bounds.end {
			break
		}
		if start, end := max(sp.start, bounds.start), min(sp.end, bounds.end); start < end {
			parts = append(parts, span{start - bounds.start, end - bounds.start})
		}
	}
	return parts
}

const jsonSpace = " \t\r\n"

// followsName reports whether the string before rest is a member's name.
func followsName(rest string) bool { return strings.HasPrefix(strings.TrimLeft(rest, jsonSpace), ":") }

// blocksInValues finds private keys whose lines are separate strings of a valid
// document. It returns their part of each string value, so names and numbers stay.
func blocksInValues(s string) []span {
	if !strings.Contains(unescape(s), blockHeader) {
		return nil
	}
	type value struct{ spelled, decoded span }
	var values []value
	var text strings.Builder
	for done, i := 0, nextQuote(s, 0); i < len(s); {
		end := nextQuote(s, i+1)
		if !followsName(s[end+1:]) {
			// Only neighbors in an array read as one line after another.
			if strings.Trim(s[done:i], jsonSpace) != "," {
				text.WriteByte(',')
			}
			text.WriteByte('\n')
			start := text.Len()
			text.WriteString(unescape(s[i+1 : end]))
			values, done = append(values, value{span{i + 1, end}, span{start, text.Len()}}), end+1
		}
		i = nextQuote(s, end+1)
	}

	blocks, _ := new(blockFinder).scan(text.String(), true, nil)
	var spans []span
	for _, v := range values {
		for len(blocks) > 0 && blocks[0].end <= v.decoded.start {
			blocks = blocks[1:]
		}
		for _, sp := range spelledIn(s[v.spelled.start:v.spelled.end], clip(blocks, v.decoded)) {
			spans = append(spans, span{v.spelled.start + sp.start, v.spelled.start + sp.end})
		}
	}
	return spans
}

// spelledIn moves merged spans of a JSON string's value to where its content spells them.
func spelledIn(content string, spans []span) []span {
	d := decoder{text: content, jsonOnly: true}
	spelled, decoded := 0, 0
	seek := func(offset int) int {
		for decoded < offset {
			c := d.at(spelled, 1)
			spelled, decoded = c.end, decoded+len(c.appendTo(make([]byte, 0, utf8.UTFMax)))
		}
		return spelled
	}
	for i, sp := range spans {
		spans[i] = span{seek(sp.start), seek(sp.end)}
	}
	return spans
}

// unescape undoes one layer of JSON escapes.
func unescape(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	d := decoder{text: s, jsonOnly: true}
	var out strings.Builder
	out.Grow(len(s))
	for i := 0; ; {
		k := strings.IndexByte(s[i:], '\\')
		if k < 0 {
			out.WriteString(s[i:])
			return out.String()
		}
		c := d.at(i+k, 1)
		out.WriteString(s[i : i+k])
		out.Write(c.appendTo(make([]byte, 0, utf8.UTFMax)))
		i = c.end
	}
}

// widen grows merged spans so that none starts or ends inside a JSON escape.
func widen(s string, spans []span) []span {
	d := decoder{text: s, jsonOnly: true}
	pos := 0
	// around returns the nearest offsets between characters on each side of i.
	around := func(i int) (before, after int) {
		for pos < i {
			end := d.at(pos, 1).end
			if end > i {
				return pos, end
			}
			pos = end
		}
		return i, i
	}
	for i, sp := range spans {
		spans[i].start, _ = around(sp.start)
		_, spans[i].end = around(sp.end)
	}
	return merge(spans)
}

// nextQuote returns the offset of the first quote from i on that is not escaped, or len(s).
func nextQuote(s string, i int) int {
	for ; i < len(s) && s[i] != '"'; i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return min(i, len(s))
}
