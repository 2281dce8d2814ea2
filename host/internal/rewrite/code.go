package rewrite

import "math"

// A function is one whose code is being rewritten.
type function struct {
	*module
	r *reader
	// code is the output for all that comes before r.data[copied].
	code   []byte
	copied int
	blocks []block // those open, the function's own first

	shape
	loopDepth int64
	// accesses counts the memory accesses on the shortest way to this point.
	accesses int64
}

// unreached is a count of accesses where no way leads. It can be added to.
const unreached = math.MaxInt64 / 2

type block struct {
	arity int64
	// For a loop: where it begins in the original, and where its cost goes in code.
	start, costAt int
	// The counts of accesses at the end, and at an else, stated or not.
	atEnd, atElse int64
}

func (m *module) readCode(section *reader, out *section) {
	r := section.sized()
	index := int(m.imports + out.count)
	if index >= len(m.funcs) {
		r.malformed("there is code for no function")
		return
	}
	if r.left() > maxFunctionBytes {
		r.refuse("its function %d has %d bytes, and the limit is %d", index, r.left(), maxFunctionBytes)
	}
	t := m.types[m.funcs[index]]
	f := function{module: m, r: r, code: m.scratch[:0], blocks: []block{{arity: t.arity()}}}
	size := r.left()
	f.locals, f.values = int64(len(t.params)), t.arity()

	start := r.at
	for n := r.count("groups of locals", maxLocals); n > 0 && r.ok(); n-- {
		f.locals += int64(r.u32())
		r.valueType()
	}
	if f.locals > maxLocals {
		r.refuse("its function %d has %d locals, and the limit is %d", index, f.locals, maxLocals)
	}
	locals := r.since(start)

	for f.copied = r.at; len(f.blocks) > 0 && r.ok(); {
		f.instruction()
	}
	f.keep(r.at)
	r.finish()
	m.spendOn(r, index, f.shape)

	cost := size + int(f.locals)
	entry := m.pay(nil, cost)
	if f.calls > 0 {
		// The body becomes a block, which every way out of it now leaves.
		entry = append(append(entry, opBlock), t.wrapper...)
		f.code = append(m.pay(f.code, cost), opEnd)
	}
	out.add(u32(uint32(len(locals)+len(entry)+len(f.code))), locals, entry, f.code)
	m.scratch = f.code
}

// keep copies the original to the output, up to a position.
func (f *function) keep(end int) {
	f.code = append(f.code, f.r.data[f.copied:end]...)
	f.copied = end
}

// replace writes an instruction in place of what has been read since start.
func (f *function) replace(start int, op byte, operand uint32) {
	f.keep(start)
	f.code, f.copied = appendU32(append(f.code, op), operand), f.r.at
}

func (f *function) instruction() {
	r := f.r
	start := r.at
	switch op := r.byte(); op {
	case opBlock, opIf, opLoop:
		f.open(op, start)
	case opElse:
		b := f.branch(0)
		f.accesses, b.atElse = b.atElse, unreached
	case opEnd:
		f.end()
	case opBrIf:
		f.branch(f.label())
		f.fork(1)
	case opBrTable:
		for n := r.count("labels", math.MaxUint32); n > 0 && r.ok(); n-- {
			f.branch(f.label())
			f.values += 1 + f.locals/8
			f.fork(0)
		}
		fallthrough // to the default label
	case opBr:
		f.branch(f.label())
		fallthrough
	case opUnreachable:
		f.accesses = unreached
	case opReturn:
		outermost := len(f.blocks) - 1
		f.branch(outermost)
		f.replace(start, opBr, uint32(outermost))
		f.accesses = unreached
	case opCall:
		if callee := r.index("function", len(f.funcs)); r.ok() {
			f.call(f.funcs[callee])
			f.replace(start, opCall, f.renumber(callee))
		}
	case opCallIndirect:
		f.call(r.index("type", len(f.types)))
		r.u32() // the table
	case opGlobalGet, opGlobalSet:
		r.index("global", int(f.globals))
	case opRefFunc:
		f.replace(start, opGlobalGet, f.ref(r))
	case opMisc:
		if skipMisc(r) {
			f.keep(start)
			f.code = appendU32(append(f.code, opCall), f.payBulk())
			f.fork(3)
		}
	case opVector:
		if skipVector(r) {
			f.accesses++
		}
	default:
		if op >= opFirstLoad && op <= opLastStore {
			skipAddress(r)
			f.accesses++
		} else {
			skipOperands(r, op)
		}
	}
}

func (f *function) open(op byte, start int) {
	b := block{arity: f.blockType(), start: start, atEnd: unreached, atElse: unreached}
	f.values += b.arity
	switch op {
	case opIf:
		b.atElse = f.accesses
		f.fork(1)
	case opLoop:
		f.keep(f.r.at)
		f.code, b.costAt = f.payLoop(f.code, b.arity > 0)
		if f.loopDepth++; f.loopDepth > maxLoopDepth {
			f.r.refuse("it nests loops more than %d deep, which is the limit", maxLoopDepth)
		}
		f.loops++
		f.nesting += f.loopDepth
		f.fork(3)
	}
	f.blocks = append(f.blocks, b)
}

func (f *function) end() {
	b := f.blocks[len(f.blocks)-1]
	f.blocks = f.blocks[:len(f.blocks)-1]
	if b.costAt > 0 {
		copy(f.code[b.costAt:], signed(uint32(f.r.at-b.start)))
		f.loopDepth--
	} else {
		f.accesses = min(f.accesses, b.atEnd, b.atElse)
	}
	f.fork(1)
}

// blockType reads a block's type, and returns how many values it takes and gives.
func (f *function) blockType() int64 {
	r := f.r
	start := r.at
	if b := r.byte(); b == typeEmpty {
		return 0
	} else if isValueType(b) {
		return 1
	}
	r.at = start
	index := r.u32()
	switch {
	case !r.ok():
	case r.data[r.at-1]&0x40 != 0: // The number is signed, and this one is negative.
		r.unsupported("the block type", index)
	case int64(index) >= int64(len(f.types)):
		r.malformed("a block has no such type")
	default:
		return f.types[index].arity()
	}
	return 0
}

func (f *function) label() int { return int(f.r.index("label", len(f.blocks))) }

// branch notes a jump to a label, and returns its block.
func (f *function) branch(label int) *block {
	b := &f.blocks[len(f.blocks)-1-label]
	b.atEnd = min(b.atEnd, f.accesses)
	f.values += b.arity
	return b
}

func (f *function) fork(n int64) {
	f.forks += n
	if f.accesses < unreached {
		f.bounds += f.accesses * max(n, 1)
	}
}

func (f *function) call(t uint32) {
	f.calls++
	f.values += f.types[t].arity()
}
