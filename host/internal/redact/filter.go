package redact

import (
	"encoding/binary"
	"math/bits"
)

// A filter rules out most offsets of a text with one look at a small table,
// which keeps the large automaton out of the way of ordinary text. It is a Bloom
// filter of each pattern's first 1 to MinLength bytes, packed into a uint64.
type filter []uint64

func newFilter(patterns []string) filter {
	f := make(filter, 1<<bits.Len(uint(2*len(patterns))))
	for _, p := range patterns {
		var prefix uint64
		for i := range MinLength {
			prefix |= uint64(p[i]) << (8 * i)
			word, mask := f.slot(prefix)
			f[word] |= mask
		}
	}
	return f
}

func (f filter) slot(prefix uint64) (word, mask uint64) {
	hi, lo := bits.Mul64(prefix, 0x9e3779b97f4a7c15)
	h := hi ^ lo
	return h & uint64(len(f)-1), 1<<(h>>58) | 1<<(h>>52&63)
}

func (f filter) has(prefix uint64) bool {
	word, mask := f.slot(prefix)
	return f[word]&mask == mask
}

// next returns the first offset from i on at which a pattern may start, or len(s).
func (f filter) next(s string, i int) int {
	for i < len(s) {
		// Only the bytes before an escape are sure to be what they seem.
		plainEnd := nextEscape(s, i)
		for ; i+MinLength <= plainEnd; i++ {
			if f.has(load(s, i)) {
				return i
			}
		}
		if plainEnd < len(s) && !startsEscape[s[plainEnd]] {
			continue
		}
		var window uint64
		for k := plainEnd - 1; k >= i; k-- {
			window = window<<8 | uint64(s[k])
		}
		for ; i < plainEnd && !f.has(window); i++ {
			window >>= 8
		}
		break
	}
	return i
}

func load(s string, i int) uint64 { return binary.LittleEndian.Uint64([]byte(s[i : i+8])) }

// nextEscape returns the offset of the first byte from i on that may start an
// escape. It gives up after a short way, since the caller may stop well before it.
func nextEscape(s string, i int) int {
	const ones, reach = 0x0101010101010101, 256
	end := min(len(s), i+reach)
	for ; i+8 <= end; i += 8 {
		w := load(s, i)
		// A byte that is zero borrows from its high bit.
		a, b, c := w^ones*'\\', w^ones*'%', w^ones*'+'
		if ((a-ones)&^a|(b-ones)&^b|(c-ones)&^c)&(ones<<7) != 0 {
			break
		}
	}
	for i < end && !startsEscape[s[i]] {
		i++
	}
	return i
}
