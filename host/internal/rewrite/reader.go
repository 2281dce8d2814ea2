package rewrite

import (
	"encoding/binary"
	"fmt"
	"math"
)

const invalid = "the file is not a valid WebAssembly core module: "

// A reader reads part of a module. After the first error, which all readers of
// the module share, what it returns means nothing and its loops end.
type reader struct {
	data []byte // the module, up to the end of the part
	at   int
	err  *error
}

func newReader(data []byte) *reader { return &reader{data: data, err: new(error)} }

func (r *reader) ok() bool   { return *r.err == nil }
func (r *reader) left() int  { return len(r.data) - r.at }
func (r *reader) more() bool { return r.left() > 0 && r.ok() }

// since returns what has been read since an earlier value of r.at.
func (r *reader) since(start int) []byte { return r.data[start:r.at] }

func (r *reader) refuse(format string, args ...any) {
	if r.ok() {
		*r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) malformed(what string) { r.refuse(invalid+"%s, before byte %d", what, r.at) }

func (r *reader) cutShort() { r.malformed("it is cut short") }

func (r *reader) unsupported(what string, code uint32) {
	r.refuse("it uses %s %#x (before byte %d), which is not in WebAssembly 2.0; "+
		"build it without later features, such as threads, exceptions and tail calls", what, code, r.at)
}

func (r *reader) byte() byte {
	if r.at == len(r.data) {
		r.cutShort()
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *reader) take(n uint32) []byte {
	if int64(n) > int64(r.left()) {
		r.cutShort()
		return nil
	}
	r.at += int(n)
	return r.since(r.at - int(n))
}

// number reads the bits of a LEB128 number of at most the given length.
func (r *reader) number(maxBytes int) (n uint64) {
	for i := range maxBytes {
		b := r.byte()
		if n |= uint64(b&0x7f) << (7 * i); b < 0x80 {
			return n
		}
	}
	r.malformed("a number is too long")
	return 0
}

func (r *reader) u32() uint32 {
	if at := r.at; at < len(r.data) && r.data[at] < 0x80 { // Nearly all are this short.
		r.at++
		return uint32(r.data[at])
	}
	n := r.number(5)
	if n > math.MaxUint32 {
		r.malformed("a number is too large")
	}
	return uint32(n)
}

// index reads a number that must be less than count. After an error it is 0.
func (r *reader) index(what string, count int) uint32 {
	n := r.u32()
	if int64(n) >= int64(count) {
		r.malformed(fmt.Sprintf("there is no %s %d", what, n))
		return 0
	}
	return n
}

// count reads the length of a list. The runtime would allocate whatever it
// claims, so it is held to the limit, and to the bytes that are there.
func (r *reader) count(what string, limit uint32) uint32 {
	n := r.u32()
	if int64(n) > int64(r.left()) {
		r.cutShort()
	}
	if n > limit {
		r.refuse("it has %d %s, and the limit is %d", n, what, limit)
	}
	if !r.ok() {
		return 0
	}
	return n
}

func (r *reader) bytes() []byte { return r.take(r.u32()) }

// sized reads a part that begins with its length.
func (r *reader) sized() *reader {
	n := len(r.bytes())
	return &reader{data: r.data[:r.at], at: r.at - n, err: r.err}
}

// finish checks that the part has been used up.
func (r *reader) finish() {
	if r.more() {
		r.malformed("bytes are left over")
	}
}

func isRefType(b byte) bool   { return b == typeFuncRef || b == typeExternRef }
func isValueType(b byte) bool { return b >= typeV128 && b <= typeI32 || isRefType(b) }

func (r *reader) valueType() {
	if b := r.byte(); !isValueType(b) {
		r.unsupported("the type", uint32(b))
	}
}

func (r *reader) refType() {
	if b := r.byte(); !isRefType(b) {
		r.unsupported("the reference type", uint32(b))
	}
}

// expect reads a byte that has only one value in WebAssembly 2.0.
func (r *reader) expect(what string, want byte) {
	if b := r.byte(); b != want {
		r.unsupported(what, uint32(b))
	}
}

func appendU32(b []byte, n uint32) []byte { return binary.AppendUvarint(b, uint64(n)) }
func u32(n uint32) []byte                 { return appendU32(nil, n) }
func sized(b []byte) []byte               { return append(u32(uint32(len(b))), b...) }

// signed writes a number below 2²⁷ as signed LEB128. The length is fixed, so
// that it can be filled in later.
func signed(n uint32) []byte {
	return []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n >> 21)}
}
