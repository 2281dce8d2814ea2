package rewrite

import (
	"math/rand/v2"
	"slices"

	w "github.com/holdfast/holdfast/host/internal/wasmtest"
)

// A generator writes random programs that are valid and that end. Function 0 is
// host.mix. The next ones, of the same type, call only those after them; the
// last but one gives two results, and the last is the start function.
type generator struct {
	*rand.Rand
	self   int
	labels []bool // innermost last: whether each takes one i32
	loops  byte
}

const (
	generated         = 6
	pairFunc          = generated + 1
	binaryType        = 0
	pairType          = 1
	generatedMaxLoops = 2
)

var join = slices.Concat[[]byte]

func op(code ...byte) []byte { return code }

func generate(seed uint64) []byte {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	var types, code, exports [][]byte
	all := []byte{0}
	for g.self = 1; g.self <= generated; g.self++ {
		g.labels = []bool{true}
		locals := op(1, 2+generatedMaxLoops, w.I32) // two for values, and the loops' counters
		code = append(code, w.Sized(join(locals, g.statement(4), g.statement(4), g.value(4), op(w.OpEnd))))
		types, all = append(types, op(binaryType)), append(all, byte(g.self))
	}
	for _, f := range all {
		exports = append(exports, op(1, '0'+f, kindFunc, f))
	}
	swap := w.Func(op(w.OpLocalGet, 1, w.OpLocalGet, 0, w.OpLocalGet, 0, w.OpIf, binaryType),
		op(w.OpCall, 0), w.Const32(5), op(w.OpReturn, w.OpElse, w.OpSub, w.OpEnd), w.Const32(9))
	start := w.Func(w.Const32(1), w.Const32(2), op(w.OpCall, 0, w.OpGlobalSet, 1))
	counter := op(w.I32, 1, w.OpConst32, 7, w.OpEnd)
	return w.Module(
		w.Section(w.Types, op(w.Signature, 2, w.I32, w.I32, 1, w.I32), op(w.Signature, 2, w.I32, w.I32, 2, w.I32, w.I32), op(w.Signature, 0, 0)),
		w.Section(w.Imports, join(w.Sized([]byte("host")), w.Sized([]byte("mix")), op(kindFunc, binaryType))),
		w.Section(w.Functions, append(types, op(pairType), op(2))...),
		w.Section(w.Tables, op(w.FuncRef, 0, generated+2)),
		w.Section(w.Memories, op(0, 2)),
		w.Section(w.Globals, counter, counter, op(w.FuncRef, 0, opRefFunc, generated, w.OpEnd)),
		w.Section(w.Exports, append(exports, op(1, 'a', kindGlobal, 0), op(1, 'b', kindGlobal, 1))...),
		op(w.Start, 1, pairFunc+1),
		w.Section(w.Elements, join(op(0), w.Const32(0), op(w.OpEnd), w.Sized(all)), op(5, w.FuncRef, 1, opRefFunc, 0, w.OpEnd)),
		op(secDataCount, 1, 1),
		w.Section(w.Code, append(code, swap, start)...),
		join(op(w.Custom), w.Sized(join(w.Sized([]byte(".debug_info")), op(0xff)))),
		w.Section(w.Data, join(op(1), w.Sized([]byte("\x03\x40\x0f\x10 looks like code")))))
}

func (g *generator) callee() byte {
	if g.self == generated || g.IntN(3) == 0 {
		return 0
	}
	return byte(g.self + 1 + g.IntN(generated-g.self))
}

func (g *generator) inside(takesValue bool, body func() []byte) []byte {
	g.labels = append(g.labels, takesValue)
	defer func() { g.labels = g.labels[:len(g.labels)-1] }()
	return append(body(), w.OpEnd)
}

// label picks one that takes a value, so never a loop.
func (g *generator) label() byte {
	for {
		if i := g.IntN(len(g.labels)); g.labels[i] {
			return byte(len(g.labels) - 1 - i)
		}
	}
}

func (g *generator) address(depth int) []byte {
	const and = 0x71
	return join(g.value(depth), w.Const32(0xffff), op(and))
}

func (g *generator) value(depth int) []byte {
	if depth <= 0 {
		return [][]byte{w.Const32(g.Int()), op(w.OpLocalGet, byte(g.IntN(4))), op(w.OpGlobalGet, byte(g.IntN(2)))}[g.IntN(3)]
	}
	v := func() []byte { return g.value(depth - 1 - g.IntN(2)) }
	body := func() []byte { return join(g.statement(depth-1), v()) }
	switch g.IntN(12) {
	case 0:
		return join(op(w.OpBlock, w.I32), g.inside(true, body))
	case 1:
		return join(v(), op(w.OpIf, w.I32), g.inside(true, func() []byte { return join(body(), op(w.OpElse), body()) }))
	case 2:
		return join(v(), v(), op(w.OpCall, g.callee()))
	case 3:
		return join(v(), v(), w.Const32(int(g.callee())), op(opCallIndirect, binaryType, 0))
	case 4:
		return join(v(), v(), op(w.OpCall, pairFunc, w.OpSub))
	case 5:
		const spare = generated + 1
		ref := [][]byte{op(opRefFunc, g.callee()), op(opRefFunc, 0)}[g.IntN(2)]
		return join(v(), v(), w.Const32(spare), ref, op(opTableSet, 0), w.Const32(spare), op(opCallIndirect, binaryType, 0))
	case 6:
		return join(g.address(depth-1), op(opFirstLoad, 2, byte(g.IntN(128))))
	case 7: // i32x4.splat, v128.const, i32x4.add, i32x4.extract_lane
		return join(v(), op(opVector, 0x11, opVector, vecConst), []byte("\x03\x40\x0f\x10\x00\x0b\x23\x7f\x03\x40\x0f\x10\x00\x0b\x24\x7f"),
			op(opVector, 0xae, 1, opVector, 0x1b, byte(g.IntN(4))))
	case 8:
		return join(v(), v(), v(), op(opSelectTyped, 1, w.I32))
	case 9:
		return join(v(), v(), op(w.OpBlock, pairType, w.OpLoop, binaryType, w.OpSub, w.OpEnd), w.Const32(3), op(w.OpEnd, w.OpAdd))
	}
	return join(v(), v(), op(w.OpAdd+byte(g.IntN(15)))) // arithmetic, of which division may trap
}

func (g *generator) statement(depth int) []byte {
	v := func() []byte { return g.value(depth - 1) }
	rarely := func(jump func() []byte) []byte {
		return join(g.address(depth-1), w.Const32(0x2000), op(opLessThan, w.OpIf, w.NoResult), g.inside(false, jump))
	}
	switch choice := g.IntN(12); {
	case choice < 3 && depth > 0 && g.loops < generatedMaxLoops:
		counter := 4 + g.loops
		g.loops++
		defer func() { g.loops-- }()
		return join(w.Const32(1+g.IntN(6)), op(w.OpLocalSet, counter, w.OpLoop, w.NoResult), g.inside(false, func() []byte {
			return join(g.statement(depth-1), op(w.OpLocalGet, counter), w.Const32(1), op(w.OpSub, w.OpLocalTee, counter, w.OpBrIf, 0))
		}))
	case choice == 3:
		return rarely(func() []byte { return join(v(), op(w.OpReturn)) })
	case choice == 4:
		return rarely(func() []byte { return join(v(), v(), op(opBrTable, 2, g.label(), g.label(), g.label())) })
	case choice == 5:
		return join(v(), v(), op(w.OpBrIf, g.label(), w.OpDrop))
	case choice == 6:
		return join(g.address(depth-1), v(), g.address(0), op(opMisc, miscMemoryFill, 0))
	case choice == 7:
		return join(g.address(depth-1), g.address(0), g.address(0), op(opMisc, miscMemoryCopy, 0, 0))
	case choice == 8:
		return join(g.address(depth-1), w.Const32(0), w.Const32(g.IntN(16)), op(opMisc, miscMemoryInit, 0, 0))
	case choice == 9:
		return join(w.Const32(0), w.Const32(0), w.Const32(1), op(opMisc, miscTableInit, 1, 0))
	case choice == 10:
		return join(v(), op(w.OpGlobalSet, byte(g.IntN(2))))
	}
	return join(v(), op(w.OpLocalSet, byte(g.IntN(4))))
}
