package redact

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

const (
	// stride is how many offsets one look at the text can rule out. The first
	// MinLength bytes from each of them have coreLength bytes in common.
	stride     = 4
	coreLength = MinLength - stride + 1
	// maxForks is how many escapes the filter reads through from one offset. Each
	// multiplies the readings, so it leaves a text with more to the automaton.
	maxForks = 3
)

// A filter rules out most offsets of a text by looking at small tables, which
// keeps the large automaton out of the way of ordinary text.
type filter struct {
	prefixes bloom // each pattern's first 1 to MinLength bytes
	cores    bloom // each run of coreLength bytes in those
}

func newFilter(patterns []string) filter {
	f := filter{prefixes: newBloom(MinLength * len(patterns)), cores: newBloom(stride * len(patterns))}
	for _, p := range patterns {
		head := load(p, 0)
		for n := range MinLength {
			f.prefixes.add(firstBytes(head, n+1))
		}
		for skipped := range stride {
			f.cores.add(firstBytes(head>>(8*skipped), coreLength))
		}
	}
	return f
}

// next returns the first offset from i on at which a pattern may start, or len(s).
func (f *filter) next(s string, i int) int {
	d := decoder{text: s}
	for ; i < len(s); i++ {
		i = f.skip(s, i)
		p := plainAt(s, i)
		for end := i + p.length; i < end; i, p = i+1, p.withoutFirst() {
			if f.prefixes.has(p.bytes) && f.mayGoOn(&d, p, end, maxForks) {
				return i
			}
		}
		if i == len(s) || f.mayGoOn(&d, piece{}, i, maxForks) {
			break
		}
	}
	return i
}

// skip passes over strides of plain text in which no pattern starts.
func (f *filter) skip(s string, i int) int {
	cores := f.cores
	for ; i+MinLength <= len(s); i += stride {
		if w := load(s, i); escapesIn(w) != 0 || cores.has(w>>(8*(stride-1))) {
			break
		}
	}
	return i
}

// mayGoOn reports whether a pattern may start with p and go on with some
// reading of the text at i, or with text that is yet to come.
func (f *filter) mayGoOn(d *decoder, p piece, i, forks int) bool {
	if i < len(d.text) && !startsEscape[d.text[i]] {
		plain := plainAt(d.text, i)
		if p, i = p.then(plain), i+plain.length; !f.prefixes.has(p.bytes) {
			// nextWrap sees to a start that has no escape before its line ends.
			return forks < maxForks && strings.ContainsFunc(d.text[i-plain.length:i], isLineBreak)
		}
	}
	if p.length >= MinLength || i == len(d.text) || forks == 0 {
		return true
	}
	for _, c := range d.readings(i, make([]char, 0, 1+maxLayers)) {
		// A pattern could start at any byte of a wide character.
		if d.short || c.wide {
			return true
		}
		if p.length > 0 && isLineBreak(c.value) && endsWrapped(d.text[:i]) {
			return true
		}
		if longer := p.then(piece{uint64(c.value), 1}); f.prefixes.has(longer.bytes) && f.mayGoOn(d, longer, c.end, forks-1) {
			return true
		}
	}
	return false
}

// A piece is a few bytes in a word. Any past the eighth are only counted.
type piece struct {
	bytes  uint64
	length int
}

// plainAt returns up to 8 bytes from offset i. It stops before an escape, since
// only the bytes before one are sure to be what they seem.
func plainAt(s string, i int) piece {
	w := loadPadded(s, i)
	n := min(bits.TrailingZeros64(escapesIn(w))/8, len(s)-i)
	return piece{firstBytes(w, n), n}
}

func (p piece) then(q piece) piece {
	return piece{p.bytes | q.bytes<<uint(8*p.length), p.length + q.length}
}

func (p piece) withoutFirst() piece { return piece{p.bytes >> 8, p.length - 1} }

// A bloom is a set of words that may also claim a few others: a Bloom filter.
type bloom []uint64

func newBloom(members int) bloom { return make(bloom, 1<<bits.Len(uint(members/4))) }

func (b bloom) slot(w uint64) (index, mask uint64) {
	hi, lo := bits.Mul64(w, 0x9e3779b97f4a7c15)
	h := hi ^ lo
	return h & uint64(len(b)-1), 1<<(h>>58) | 1<<(h>>52&63)
}

func (b bloom) add(w uint64) {
	index, mask := b.slot(w)
	b[index] |= mask
}

func (b bloom) has(w uint64) bool {
	index, mask := b.slot(w)
	return b[index]&mask == mask
}

// load returns the 8 bytes at offset i as a word, with the first byte lowest.
func load(s string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(s[i : i+8])) }

// loadPadded is load with zeros past the end of s.
func loadPadded(s string, i int) uint64 {
	if i+8 <= len(s) {
		return load(s, i)
	}
	var b [8]byte
	copy(b[:], s[i:])
	return binary.LittleEndian.Uint64(b[:])
}

func firstBytes(w uint64, n int) uint64 { return w & (1<<uint(8*n) - 1) }

// escapesIn returns a word whose lowest set bit is in the first byte of w that
// may start an escape, or 0 if none may.
func escapesIn(w uint64) uint64 {
	const ones = 0x0101010101010101
	// A byte that is zero borrows from its high bit.
	a, b, c := w^ones*'\\', w^ones*'%', w^ones*'+'
	return ((a - ones) | (b - ones) | (c - ones)) &^ w & (ones << 7)
}
