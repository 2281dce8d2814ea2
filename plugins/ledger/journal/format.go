package journal

// The log is ASCII text. Its first line names the format, and this is format 1.
// Each line after that is a checksum, a verb and its fields, with tabs between:
//
//	holdfast journal 1
//	cd1aaa30	commit	0
//	7c4cc038	put	1	greeting	hello, world%0A
//	dfa3442f	commit	1
//	e1dc91af	delete	greeting
//	a0ff3cf2	commit	2
//
// The verbs are "put VERSION KEY VALUE", "delete KEY" and "commit VERSION". A
// record is some puts and deletes and then a commit, which gives the last
// version in use. A record counts only if all of its lines are sound.
//
// In a key or value, '%' and each byte that is not printable ASCII is written
// as %XX. So a newline always ends a line, and no length has to be trusted.
//
// The checksum is the CRC-32C of this line and all since the first, less their
// checksums and the tab after each. Since it runs on from line to line, a line
// that is missing, repeated or out of place fails like one that was changed.

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"strconv"
)

const (
	headerPrefix = "holdfast journal "
	header       = headerPrefix + "1\n"

	sumWidth = len("01234567\t")
	// maxLine holds a put with every byte escaped.
	maxLine = 3*(maxKey+maxValue) + 64

	hexDigits = "0123456789ABCDEF"
)

// A line is a put or delete if it has an entry, and otherwise a commit.
type line struct {
	entry   *entry
	version uint64 // of a commit
}

// A logEnd is what has to be known about a log to go on from its end.
type logEnd struct {
	offset int64
	lines  int
	sum    uint32
	// size counts every line as an index counts its entries. The difference
	// between the two is what compaction would save.
	size int
}

func afterHeader() logEnd { return logEnd{offset: int64(len(header)), lines: 1} }

// advance moves past a line, and returns the checksum that its text should start with.
func (end *logEnd) advance(l line, text []byte) (sum [sumWidth]byte) {
	end.offset += int64(len(text))
	end.lines++
	end.sum = crc32.Update(end.sum, crc32.MakeTable(crc32.Castagnoli), text[sumWidth:])
	if l.entry != nil {
		end.size += l.entry.size()
	} else {
		end.size += overhead
	}
	hex.Encode(sum[:], binary.BigEndian.AppendUint32(nil, end.sum))
	sum[sumWidth-1] = '\t'
	return sum
}

// encode appends the log's next line to buf.
func (end *logEnd) encode(buf []byte, l line) []byte {
	start := len(buf)
	buf = append(buf, make([]byte, sumWidth)...)
	switch e := l.entry; {
	case e == nil:
		buf = strconv.AppendUint(append(buf, "commit\t"...), l.version, 10)
	case e.deleted():
		buf = escape(append(buf, "delete\t"...), e.key)
	default:
		buf = strconv.AppendUint(append(buf, "put\t"...), e.version, 10)
		buf = escape(append(buf, '\t'), e.key)
		buf = escape(append(buf, '\t'), e.value)
	}
	buf = append(buf, '\n')
	sum := end.advance(l, buf[start:])
	copy(buf[start:], sum[:])
	return buf
}

// decode reads the log's next line. If it is not sound, end stays where it was.
func (end *logEnd) decode(text []byte) (l line, ok bool) {
	body, whole := bytes.CutSuffix(text, []byte("\n"))
	if !whole || len(body) < sumWidth {
		return line{}, false
	}
	var err error
	switch f := bytes.SplitN(body[sumWidth:], []byte("\t"), 4); {
	case len(f) == 2 && string(f[0]) == "commit":
		l.version, err = strconv.ParseUint(string(f[1]), 10, 64)
	case len(f) == 2 && string(f[0]) == "delete":
		l.entry = &entry{key: unescape(f[1])}
	case len(f) == 4 && string(f[0]) == "put":
		l.entry = &entry{key: unescape(f[2]), value: unescape(f[3])}
		l.entry.version, err = strconv.ParseUint(string(f[1]), 10, 64)
	default:
		return line{}, false
	}
	next := *end
	if err != nil || next.advance(l, text) != [sumWidth]byte(text) {
		return line{}, false
	}
	*end = next
	return l, true
}

func escape(buf []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '%' {
			buf = append(buf, '%', hexDigits[c>>4], hexDigits[c&15])
		} else {
			buf = append(buf, c)
		}
	}
	return buf
}

// unescape leaves it to the checksum to notice text that escape did not write.
func unescape(text []byte) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			c = hexValue(text[i+1])<<4 | hexValue(text[i+2])
			i += 2
		}
		plain = append(plain, c)
	}
	return string(plain)
}

func hexValue(digit byte) byte {
	if digit <= '9' {
		return digit - '0'
	}
	return digit - 'A' + 10
}
