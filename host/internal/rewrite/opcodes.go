package rewrite

import "strings"

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opConstI32     = 0x41
	opConstI64     = 0x42
	opConstF32     = 0x43
	opConstF64     = 0x44
	opFirstNumeric = 0x45
	opLessThan     = 0x48 // i32.lt_s
	opSub          = 0x6b // i32.sub
	opShiftRight   = 0x76 // i32.shr_u
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// skipOperands reads the rest of an instruction that is kept as it is.
func skipOperands(r *reader, op byte) {
	switch {
	case op >= opLocalGet && op <= opLocalTee, op == opTableGet, op == opTableSet:
		r.u32()
	case op >= opFirstNumeric && op <= opLastNumeric:
	case op == opConstI32:
		r.number(5)
	case op == opConstI64:
		r.number(10)
	case op == opNop, op == opDrop, op == opSelect, op == opRefIsNull:
	case op == opConstF32:
		r.take(4)
	case op == opConstF64:
		r.take(8)
	case op == opMemorySize, op == opMemoryGrow:
		r.expect("the memory", 0)
	case op == opSelectTyped:
		r.expect("a select of arity", 1)
		r.valueType()
	case op == opRefNull:
		r.refType()
	default:
		r.unsupported("the instruction", uint32(op))
	}
}

func skipAddress(r *reader) {
	if align := r.u32(); align > 4 { // With several memories, a larger one adds an operand.
		r.unsupported("the alignment", align)
	}
	r.u32()
}

// What follows opMisc.
const (
	miscLastTruncate = iota + 7
	miscMemoryInit
	miscDataDrop
	miscMemoryCopy
	miscMemoryFill
	miscTableInit
	miscElemDrop
	miscTableCopy
	miscTableGrow
	miscTableSize
	miscTableFill
)

// skipMisc reads what follows opMisc, and reports whether it is a bulk
// instruction: one whose work is set by the count on top of the stack.
func skipMisc(r *reader) (bulk bool) {
	switch op := r.u32(); op {
	case miscMemoryInit:
		r.u32()
		r.expect("the memory", 0)
	case miscMemoryCopy:
		r.expect("the memory", 0)
		r.expect("the memory", 0)
	case miscMemoryFill:
		r.expect("the memory", 0)
	case miscTableInit, miscTableCopy:
		r.u32()
		r.u32()
	case miscTableFill:
		r.u32()
	case miscDataDrop, miscElemDrop, miscTableGrow, miscTableSize:
		r.u32()
		return false
	default:
		if op > miscLastTruncate {
			r.unsupported("the instruction 0xfc", op)
		}
		return false
	}
	return true
}

// What follows opVector.
const (
	vecStore         = 0x0b // the last of the plain loads and stores
	vecConst         = 0x0c
	vecShuffle       = 0x0d
	vecFirstLane     = 0x15
	vecLastLane      = 0x22
	vecFirstLaneLoad = 0x54
	vecLastLaneStore = 0x5b
	vecLoad32Zero    = 0x5c
	vecLoad64Zero    = 0x5d
)

const unassignedVectors = "\x9a\xa2\xa5\xa6\xaf\xb0\xb2\xb3\xb4\xbb\xc2\xc5\xc6\xcf\xd0\xd2\xd3\xd4\xe2\xee"

// skipVector reads what follows opVector, and reports whether it accesses memory.
func skipVector(r *reader) (access bool) {
	start := r.at
	op := r.u32()
	// wazero takes one byte as the opcode, and runs a second as nop. That is
	// right only for the shortest encoding.
	if op > 0xff || r.at-start != 1+int(op>>7) || strings.IndexByte(unassignedVectors, byte(op)) >= 0 {
		r.unsupported("the instruction 0xfd", op)
	}
	switch {
	case op <= vecStore, op == vecLoad32Zero, op == vecLoad64Zero:
		skipAddress(r)
		return true
	case op == vecConst, op == vecShuffle:
		r.take(16)
	case op >= vecFirstLane && op <= vecLastLane:
		r.byte()
	case op >= vecFirstLaneLoad && op <= vecLastLaneStore:
		skipAddress(r)
		r.byte()
		return true
	}
	return false
}
