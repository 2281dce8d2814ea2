package wasmtest

import (
	"encoding/binary"
	"slices"
)

// The ids of a module's sections.
const (
	Custom    = 0
	Types     = 1
	Imports   = 2
	Functions = 3
	Tables    = 4
	Memories  = 5
	Globals   = 6
	Exports   = 7
	Start     = 8
	Elements  = 9
	Code      = 10
	Data      = 11
)

// The bytes that stand for types.
const (
	I32       = 0x7f
	I64       = 0x7e
	FuncRef   = 0x70
	Signature = 0x60
	NoResult  = 0x40
)

// Opcodes.
const (
	OpUnreachable = 0x00
	OpBlock       = 0x02
	OpLoop        = 0x03
	OpIf          = 0x04
	OpElse        = 0x05
	OpEnd         = 0x0b
	OpBr          = 0x0c
	OpBrIf        = 0x0d
	OpReturn      = 0x0f
	OpCall        = 0x10
	OpDrop        = 0x1a
	OpLocalGet    = 0x20
	OpLocalSet    = 0x21
	OpLocalTee    = 0x22
	OpGlobalGet   = 0x23
	OpGlobalSet   = 0x24
	OpLoad8       = 0x2d
	OpLoad8As64   = 0x31
	OpStore8      = 0x3a
	OpConst32     = 0x41
	OpConst64     = 0x42
	OpEq          = 0x46
	OpAdd         = 0x6a
	OpSub         = 0x6b
	OpAdd64       = 0x7c
	OpMisc        = 0xfc
)

// Module joins sections into a module.
func Module(sections ...[]byte) []byte {
	return append([]byte("\x00asm\x01\x00\x00\x00"), slices.Concat(sections...)...)
}

// Section is a section that lists the items.
func Section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, Sized(append(binary.AppendUvarint(nil, uint64(len(items))), slices.Concat(items...)...))...)
}

// Sized puts the length before the bytes.
func Sized(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }

// Func is an item of the code section, with no locals.
func Func(code ...[]byte) []byte {
	return Sized(slices.Concat([]byte{0}, slices.Concat(code...), []byte{OpEnd}))
}

// Const32 is the instruction i32.const.
func Const32(n int) []byte { return signed(OpConst32, int64(int32(n))) }

// Const64 is the instruction i64.const.
func Const64(n int64) []byte { return signed(OpConst64, n) }

func signed(op byte, n int64) []byte {
	b := []byte{op}
	for ; n < -64 || n > 63; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n)&0x7f)
}

// Forever repeats the code without end.
func Forever(code ...[]byte) []byte {
	return slices.Concat([]byte{OpLoop, NoResult}, slices.Concat(code...), []byte{OpBr, 0, OpEnd})
}

// Recursion is the code of function self, of type (i32) -> i32, which has no
// loop and calls itself 2ⁿ times.
func Recursion(self byte) []byte {
	less := slices.Concat([]byte{OpLocalGet, 0}, Const32(1), []byte{OpSub, OpCall, self})
	return slices.Concat([]byte{OpLocalGet, 0, OpIf, I32}, less, less, []byte{OpAdd, OpElse}, Const32(1), []byte{OpEnd})
}
