package postgres

import (
	"encoding/binary"

	"github.com/holdfast/holdfast/abi"
)

// PostgreSQL's numbers for the types of elements.
const (
	typeBytea   = 17
	typeBigint  = 20
	typeInteger = 23
)

// arrayHeader is the size of five 32-bit numbers: dimensions, flags, element type, length and first index.
const arrayHeader = 20

// An array is a list in PostgreSQL's binary form, in which each element follows its length.
type array struct {
	data   []byte
	length int
}

// newArray has room for so many elements, of so many bytes in all.
func newArray(elementType uint32, elements, bytes int) array {
	data := make([]byte, arrayHeader, arrayHeader+4*elements+bytes)
	binary.BigEndian.PutUint32(data, 1)
	binary.BigEndian.PutUint32(data[8:], elementType)
	binary.BigEndian.PutUint32(data[16:], 1)
	return array{data: data}
}

func newIntegers(elements int) array { return newArray(typeInteger, elements, 4*elements) }

// next starts an element.
func (a *array) next(size int) []byte {
	a.length++
	return binary.BigEndian.AppendUint32(a.data, uint32(size))
}

func (a *array) addBytes(b []byte)  { a.data = append(a.next(len(b)), b...) }
func (a *array) addInteger(n int)   { a.data = binary.BigEndian.AppendUint32(a.next(4), uint32(n)) }
func (a *array) addBigint(n uint64) { a.data = binary.BigEndian.AppendUint64(a.next(8), n) }

func (a *array) value() abi.Value {
	binary.BigEndian.PutUint32(a.data[12:], uint32(a.length))
	return blob(a.data)
}

// integers reads an integer[] with no nulls. An empty one has a shorter header.
func integers(data []byte) (list []int) {
	for at := arrayHeader; at+8 <= len(data); at += 8 {
		list = append(list, int(binary.BigEndian.Uint32(data[at+4:])))
	}
	return list
}
