package redact

import "strings"

const (
	blockHeader = "-----BEGIN "
	blockFooter = "-----END "

	// A run of base64 is a line of a key if it is long, or if it is of middling
	// length, is no word, and comes right after the header or another line.
	longLine  = 40
	shortLine = 12
	// maxGap is the most that may lie between two lines: cipher settings, a
	// quoted reply's margin, the quotes and commas of source code.
	maxGap = 128
)

var (
	inLabel   = newClass(upperCase + digits + " ")
	base64Std = newClass(digits + lowerCase + upperCase + "+/=")
)

// A blockFinder finds private keys in PEM and PGP armor. A header with no key
// after it is left alone, since programs that read keys hold one. A key that has
// lost its footer is masked up to its last line.
type blockFinder struct {
	pos   int
	open  bool
	block span // from the header to the end of the last line
	isKey bool // the block has a line

	run     int  // the length of the base64 that ends at pos
	notWord bool // past its first character, the run has more than small letters
	gap     bool // more than white space lies between the block and the run
}

func (f *blockFinder) scan(s string, final bool, found []span) ([]span, int) {
	for {
		if !f.open && !f.findHeader(s, final) {
			return found, f.pos
		}
		closed := f.readBody(s, final)
		if f.isKey {
			found = appendSpan(found, f.block)
		}
		switch {
		case closed:
			*f = blockFinder{pos: f.block.end}
		case f.isKey:
			return found, f.block.end
		default:
			return found, f.block.start
		}
	}
}

// findHeader opens a block at the next header, if there is one yet.
func (f *blockFinder) findHeader(s string, final bool) bool {
	for ; ; f.pos++ {
		k := strings.Index(s[f.pos:], blockHeader)
		if k < 0 {
			if final {
				f.pos = len(s)
			}
			f.pos += partialAtEnd(s[f.pos:], blockHeader)
			return false
		}
		f.pos += k
		n, short := armorLine(s[f.pos:], blockHeader)
		if short && !final {
			return false
		}
		if n > 0 {
			*f = blockFinder{pos: f.pos + n, open: true, block: span{f.pos, f.pos + n}}
			return true
		}
	}
}

// readBody extends the block over its lines, and reports whether it has ended.
func (f *blockFinder) readBody(s string, final bool) bool {
	d := decoder{text: s, jsonOnly: true}
	for f.pos < len(s) {
		c := d.at(f.pos, maxLayers)
		footer, short := armorLine(s[f.pos:], blockFooter)
		rest := s[f.pos:min(len(s), f.pos+len(Mask))]
		switch {
		case !final && (d.short || short || rest != Mask && strings.HasPrefix(Mask, rest)):
			return false
		case footer > 0:
			if f.isKey {
				f.block.end = f.pos + footer
			}
			return true
		case !c.wide && base64Std[c.value]:
			f.notWord = f.notWord || f.run > 0 && (c.value < 'a' || c.value > 'z')
			f.run++
			if f.run >= longLine || f.run >= shortLine && f.notWord && !f.gap {
				f.block.end, f.isKey, f.gap = c.end, true, false
			}
		case rest == Mask || f.pos-f.block.end > maxGap:
			return true
		default:
			f.gap = f.gap || f.run > 0 && f.block.end < f.pos || !strings.ContainsRune(" \t\r\n", c.value)
			f.run, f.notWord = 0, false
		}
		f.pos = c.end
	}
	return final
}

// armorLine returns the length of the private key header or footer at the start
// of s, or 0. It reports short if s ends too soon to tell.
func armorLine(s, opening string) (n int, short bool) {
	const dashes, maxLabel = "-----", 40
	if !strings.HasPrefix(s, opening) {
		return 0, strings.HasPrefix(opening, s)
	}
	end := inLabel.skip(s, len(opening), len(opening)+maxLabel)
	switch {
	case !strings.Contains(s[:end], "PRIVATE KEY"):
		return 0, end == len(s)
	case strings.HasPrefix(s[end:], dashes):
		return end + len(dashes), false
	}
	return 0, strings.HasPrefix(dashes, s[end:])
}

func (f *blockFinder) cut(s string, found []span) []span {
	if f.open {
		return append(found, span{f.block.start, len(s)})
	}
	return found
}

func (f *blockFinder) shift(n int) {
	f.pos -= n
	f.block = span{f.block.start - n, f.block.end - n}
}
