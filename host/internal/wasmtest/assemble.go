package wasmtest

import (
	"encoding/binary"
	"slices"
)

// The ids of a module's sections.
const (
	Custom, Types, Imports, Functions, Tables, Memories, Globals = 0, 1, 2, 3, 4, 5, 6
	Exports, Start, Elements, Code, Data                         = 7, 8, 9, 10, 11
)

// The bytes that stand for types.
const I32, I64, FuncRef, Signature, NoResult = 0x7f, 0x7e, 0x70, 0x60, 0x40

// Opcodes.
const (
	OpUnreachable, OpBlock, OpLoop, OpIf, OpElse, OpEnd      = 0x00, 0x02, 0x03, 0x04, 0x05, 0x0b
	OpBr, OpBrIf, OpReturn, OpCall, OpDrop                   = 0x0c, 0x0d, 0x0f, 0x10, 0x1a
	OpLocalGet, OpLocalSet, OpLocalTee                       = 0x20, 0x21, 0x22
	OpGlobalGet, OpGlobalSet                                 = 0x23, 0x24
	OpLoad8, OpLoad8As64, OpStore8, OpMemoryGrow             = 0x2d, 0x31, 0x3a, 0x40
	OpConst32, OpConst64, OpEq, OpAdd, OpSub, OpAdd64, OpExt = 0x41, 0x42, 0x46, 0x6a, 0x6b, 0x7c, 0xfc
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
