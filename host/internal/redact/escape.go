package redact

import (
	"unicode/utf16"
	"unicode/utf8"
)

// maxLayers is how many times over a character may be escaped: a frame holds a
// tool's arguments, and those hold a URL or more JSON.
const maxLayers = 3

// startsEscape holds the bytes that may stand for something else.
var startsEscape = newClass(`\%+`)

// shortEscapes holds what each byte stands for after a backslash, or 0.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// A char is one reading of the text at some offset.
type char struct {
	value rune // a byte, unless wide; -1 past the end of the text
	wide  bool // value is a code point beyond ASCII
	end   int  // the offset after its spelling
}

func (c char) appendTo(b []byte) []byte {
	if c.wide {
		return utf8.AppendRune(b, c.value)
	}
	return append(b, byte(c.value))
}

// A decoder reads JSON escapes and percent-encoding at any offset of a text.
type decoder struct {
	text     string
	jsonOnly bool
	// short is set once a read has needed bytes past the end of the text.
	short bool
}

// at returns the character at offset i after undoing some layers of escapes.
// What is not a valid escape stands for itself.
func (d *decoder) at(i, layers int) char {
	if i >= len(d.text) {
		d.short = true
		return char{value: -1, end: i}
	}
	if layers == 0 || !startsEscape[d.text[i]] {
		return char{value: rune(d.text[i]), end: i + 1}
	}
	return d.undo(d.at(i, layers-1), layers-1)
}

// readings appends each different character that offset i may stand for.
func (d *decoder) readings(i int, all []char) []char {
	c := d.at(i, 0)
	all = append(all, c)
	for layers := 0; layers < maxLayers && !c.wide && startsEscape[byte(c.value)]; layers++ {
		if next := d.undo(c, layers); next != c {
			c, all = next, append(all, next)
		}
	}
	return all
}

// undo undoes the escape that c starts, if any, in the text as it reads after some layers.
func (d *decoder) undo(c char, layers int) char {
	switch {
	case c.value == '\\':
		if escaped, ok := d.afterBackslash(c.end, layers); ok {
			return escaped
		}
	case c.value == '%' && !d.jsonOnly:
		if escaped, ok := d.hex(c.end, 2, layers); ok {
			return escaped
		}
	case c.value == '+' && !d.jsonOnly:
		c.value = ' '
	}
	return c
}

func (d *decoder) afterBackslash(i, layers int) (char, bool) {
	c := d.at(i, layers)
	if value := shortEscapes[byte(c.value)]; value != 0 && !c.wide {
		return char{value: rune(value), end: c.end}, true
	}
	c, ok := d.codeUnit(i, layers)
	if !ok || !utf16.IsSurrogate(c.value) {
		return c, ok
	}
	if next := d.at(c.end, layers); next.value == '\\' {
		low, ok := d.codeUnit(next.end, layers)
		if r := utf16.DecodeRune(c.value, low.value); ok && r != utf8.RuneError {
			return char{value: r, wide: true, end: low.end}, true
		}
	}
	c.value = utf8.RuneError
	return c, true
}

// codeUnit reads the uXXXX of an escape.
func (d *decoder) codeUnit(i, layers int) (char, bool) {
	u := d.at(i, layers)
	if u.value != 'u' {
		return char{}, false
	}
	c, ok := d.hex(u.end, 4, layers)
	c.wide = c.value >= utf8.RuneSelf
	return c, ok
}

func (d *decoder) hex(i, digits, layers int) (char, bool) {
	c := char{end: i}
	for range digits {
		digit := d.at(c.end, layers)
		switch v := digit.value; {
		case '0' <= v && v <= '9':
			c.value = c.value<<4 | (v - '0')
		case 'a' <= v|0x20 && v|0x20 <= 'f':
			c.value = c.value<<4 | ((v | 0x20) - 'a' + 10)
		default:
			return char{}, false
		}
		c.end = digit.end
	}
	return c, true
}

// A class is a set of bytes.
type class [256]bool

func newClass(members string) *class {
	var c class
	for _, b := range []byte(members) {
		c[b] = true
	}
	return &c
}

// skip returns the first offset from i on whose byte is not in c, or limit.
func (c *class) skip(s string, i, limit int) int {
	for limit = min(limit, len(s)); i < limit && c[s[i]]; {
		i++
	}
	return i
}

func (c *class) holdsAll(s string) bool { return c.skip(s, 0, len(s)) == len(s) }
