package rewrite

import "slices"

const (
	// allowance is the work between two yields: about a millisecond's worth.
	// No loop may cost more, or it would never get past its payment.
	allowance = 2 * maxFunctionBytes
	// A bulk instruction costs its count, shifted right by bulkShift.
	bulkShift = 2
)

// The functions of a rewritten module are, in order: its imports, sched_yield,
// its own functions, yield, payBulk, and a wrapper for each of its imports.
func (m *module) schedYield() uint32 { return m.imports }
func (m *module) yield() uint32      { return uint32(len(m.funcs)) + 1 }
func (m *module) payBulk() uint32    { return m.yield() + 1 }

// funcIndex reads the index of a function, and returns the one to use instead.
func (m *module) funcIndex(r *reader) uint32 { return m.renumber(r.index("function", len(m.funcs))) }

func (m *module) renumber(f uint32) uint32 {
	if f < m.imports {
		return m.payBulk() + 1 + f
	}
	return f + 1
}

// counter is the added global that holds what is left of the allowance.
func (m *module) counter() uint32 { return m.globals }

// extendSection adds to a section, once the module's own items are in it.
func (m *module) extendSection(id byte, r *reader) {
	out, firstType := &m.out[id], uint32(len(m.types))
	switch id {
	case secType:
		out.add([]byte{typeFunc, 0, 1, typeI32})          // sched_yield
		out.add([]byte{typeFunc, 0, 0})                   // yield
		out.add([]byte{typeFunc, 1, typeI32, 1, typeI32}) // payBulk
		for i, t := range m.types {
			switch len(t.results) {
			case 0:
				m.types[i].wrapper = []byte{typeEmpty}
			case 1:
				m.types[i].wrapper = t.results
			default:
				m.types[i].wrapper = signed(out.add([]byte{typeFunc, 0}, sized(t.results)))
			}
		}
	case secImport:
		out.add(sized([]byte("wasi_snapshot_preview1")), sized([]byte("sched_yield")), []byte{kindFunc}, u32(firstType))
	case secFunction:
		out.add(u32(firstType + 1))
		out.add(u32(firstType + 2))
		for _, t := range m.funcs[:m.imports] {
			out.add(u32(t))
		}
	case secGlobal:
		out.add([]byte{typeI32, 1, opConstI32}, signed(allowance), []byte{opEnd})
	case secCode:
		if int(m.imports+out.count) != len(m.funcs) {
			r.malformed("a function has no code")
		}
		m.addFunctions(r, out)
	}
}

func (m *module) addFunctions(r *reader, out *section) {
	add := func(code ...[]byte) { out.add(sized(slices.Concat([]byte{0}, slices.Concat(code...), []byte{opEnd}))) }
	call := func(f uint32) []byte { return appendU32([]byte{opCall}, f) }

	add(call(m.schedYield()), []byte{opDrop, opConstI32}, signed(allowance), []byte{opGlobalSet}, u32(m.counter()))
	add(m.appendPayment(nil, opLocalGet, 0, opConstI32, bulkShift, opShiftRight), []byte{opEnd, opLocalGet, 0})
	for f, t := range m.funcs[:m.imports] {
		var args []byte
		for i := range m.types[t].params {
			args = appendU32(append(args, opLocalGet), uint32(i))
		}
		m.spend(r, 1+m.types[t].arity())
		add(args, call(uint32(f)), call(m.yield()))
	}
}

// appendPayment appends code that takes a cost from the counter, and yields if
// that empties it. The cost is given as code, and is below 2³⁰. The block that
// yields is left open.
func (m *module) appendPayment(code []byte, cost ...byte) []byte {
	code = append(appendU32(append(code, opGlobalGet), m.counter()), cost...)
	code = appendU32(append(code, opSub, opGlobalSet), m.counter())
	code = appendU32(append(code, opGlobalGet), m.counter())
	return appendU32(append(code, opConstI32, 0, opLessThan, opIf, typeEmpty, opCall), m.yield())
}

// pay appends a payment of a fixed cost.
func (m *module) pay(code []byte, cost int) []byte {
	return append(m.appendPayment(code, append([]byte{opConstI32}, signed(uint32(cost))...)...), opEnd)
}

// payLoop appends the payment at the head of a loop, and returns where its cost
// is to be written.
func (m *module) payLoop(code []byte, takesValues bool) (_ []byte, costAt int) {
	costAt = len(code) + len(u32(m.counter())) + 2 // after global.get and i32.const
	code = m.appendPayment(code, opConstI32, 0x80, 0x80, 0x80, 0)
	if !takesValues {
		// Starting the turn again keeps the call off the loop's own path, so
		// the compiler can leave its values in registers.
		code = append(code, opBr, 1)
	}
	return append(code, opEnd), costAt
}

// ref returns an added global that holds a reference to a function. The runtime
// would allocate for each ref.func that runs, and free none until the instance ends.
func (m *module) ref(r *reader) uint32 {
	f := m.funcIndex(r)
	global, ok := m.refs[f]
	if !ok {
		if len(m.refs) == maxRefs {
			r.refuse("its code takes references to more than %d functions, which is the limit", maxRefs)
		}
		global = m.out[secGlobal].add([]byte{typeFuncRef, 0, opRefFunc}, u32(f), []byte{opEnd})
		m.refs[f] = global
		m.Overhead += 2 * referenceBytes
	}
	return global
}
