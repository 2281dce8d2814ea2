package wire

import "encoding/binary"

// AppendNumbers packs each number as a varint.
func AppendNumbers(b []byte, numbers ...*int64) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, *n)
	}
	return b
}

// AppendString packs a string after its length.
func AppendString(b []byte, s string) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

// A Reader unpacks varints and counted strings. Its failure is sticky.
type Reader struct {
	Rest []byte
	Bad  bool
}

// More reports whether there is anything left to read.
func (r *Reader) More() bool { return len(r.Rest) > 0 && !r.Bad }

// Number reads a varint.
func (r *Reader) Number() int64 {
	n, size := binary.Varint(r.Rest)
	if size <= 0 {
		r.Bad = true
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Numbers reads what [AppendNumbers] wrote.
func (r *Reader) Numbers(into ...*int64) {
	for _, n := range into {
		*n = r.Number()
	}
}

// Text reads what [AppendString] wrote.
func (r *Reader) Text() string { return string(r.Take(r.Number())) }

// Take reads n bytes.
func (r *Reader) Take(n int64) (b []byte) {
	if n < 0 || n > int64(len(r.Rest)) {
		r.Bad = true
		return nil
	}
	b, r.Rest = r.Rest[:n], r.Rest[n:]
	return b
}
