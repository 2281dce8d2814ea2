package rewrite

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	w "github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestGeneratedProgramsComputeTheSame(t *testing.T) {
	rt := newRuntime(t, wazero.NewRuntimeConfig())
	calls, traps := 0, 0
	for seed := range uint64(100) {
		wasm := generate(seed)
		before, after := instantiate(t, rt, wasm, func() {}), instantiate(t, rt, rewritten(t, wasm), func() {})
		for f := range generated + 1 {
			run := func(m api.Module) string {
				results, err := m.ExportedFunction(fmt.Sprint(f)).Call(t.Context(), seed, uint64(f))
				memory, _ := m.Memory().Read(0, m.Memory().Size())
				return fmt.Sprint(results, trapOf(err), m.ExportedGlobal("a").Get(), m.ExportedGlobal("b").Get(), crc32.ChecksumIEEE(memory))
			}
			want, got := run(before), run(after)
			if got != want {
				t.Fatalf("seed %d, function %d: got %s, want %s", seed, f, got, want)
			}
			calls++
			traps += strings.Count(want, "error")
		}
	}
	if traps == 0 || traps > calls/2 {
		t.Errorf("%d of %d calls trapped, so the programs show too little", traps, calls)
	}
}

// single is a module whose function 0, exported as "f", has this code and type
// (i32) -> i32. It also has one of each other thing that code can name.
func single(code ...[]byte) []byte { return withCode(w.Func(code...)) }

func withCode(function []byte) []byte {
	return w.Module(
		w.Section(w.Types, op(w.Signature, 1, w.I32, 1, w.I32)),
		w.Section(w.Functions, op(0)),
		w.Section(w.Tables, op(w.FuncRef, 0, 1)),
		w.Section(w.Memories, op(0, 64)),
		w.Section(w.Globals, op(w.I32, 1, w.OpConst32, 0, w.OpEnd)),
		w.Section(w.Exports, op(1, 'f', kindFunc, 0)),
		w.Section(w.Elements, op(1, kindFunc, 1, 0)),
		op(secDataCount, 1, 1),
		w.Section(w.Code, function),
		w.Section(w.Data, op(1, 0)))
}

// Every opcode is tried with operands of zeros. Where the two disagreed on an
// instruction's length, a module could hide a loop in its operands.
func TestInstructionsAreReadAsTheRuntimeReadsThem(t *testing.T) {
	rt := newRuntime(t, wazero.NewRuntimeConfigInterpreter())
	opcodes := [][]byte{op(opSelectTyped, 1, w.I32), op(opRefNull, w.FuncRef)}
	for b := range uint32(300) {
		opcodes = append(opcodes, appendU32(op(opMisc), b), appendU32(op(opVector), b))
		if b < opMisc && !slices.Contains(op(opBlock, opLoop, opIf, opElse, opEnd, opSelectTyped, opRefNull), byte(b)) || b == 0xfe || b == 0xff {
			opcodes = append(opcodes, op(byte(b)))
		}
	}
	known := 0
	for _, opcode := range opcodes {
		zeros := 0
		for ; zeros <= 16; zeros++ {
			if _, err := Module(single(opcode, make([]byte, zeros))); err == nil {
				break
			}
		}
		// The constant after it is invalid if it is read from its second byte.
		wasm := single(op(opUnreachable), opcode, make([]byte, zeros), op(opConstI32, 0xff, 0x7f, opUnreachable))
		err := validate(rt, wasm)
		if zeros <= 16 {
			known++
			if err != nil {
				t.Errorf("% x has %d bytes of operands here, but for the runtime: %v", opcode, zeros, err)
			}
			must(t, validate(rt, rewritten(t, wasm)))
		} else if err == nil && len(opcode) < 3 {
			t.Errorf("% x is refused, and the runtime takes it", opcode)
		}
	}
	// WebAssembly 2.0 has 437 opcodes, and five of them make blocks.
	if known != 437-5 {
		t.Errorf("%d instructions are known", known)
	}
}

func countdown(body ...[]byte) []byte {
	return join(op(w.OpLoop, w.NoResult), join(body...), op(w.OpLocalGet, 0), w.Const32(1),
		op(w.OpSub, w.OpLocalTee, 0, w.OpBrIf, 0, w.OpEnd), w.Const32(0))
}

func TestWorkIsPaidFor(t *testing.T) {
	// The global counts the work that is done. No two yields may be far apart in it.
	work := func(n int) []byte { return join(op(w.OpGlobalGet, 0), w.Const32(n), op(w.OpAdd, w.OpGlobalSet, 0)) }
	long := join(bytes.Repeat(op(opNop), 1000), work(1000))
	descend := join(op(w.OpLocalGet, 0, w.OpIf, w.NoResult, w.OpLocalGet, 0), w.Const32(1), op(w.OpSub, w.OpCall, 0, w.OpDrop, w.OpEnd))
	for name, c := range map[string]struct {
		code []byte
		arg  uint64
	}{
		"short loop":          {countdown(work(10)), 1 << 20},
		"long loop":           {countdown(long), 1 << 14},
		"recursion":           {join(work(20), w.Recursion(0)), 18},
		"going down":          {join(long, descend, w.Const32(0)), 1 << 14},
		"unwinding":           {join(descend, long, w.Const32(0)), 1 << 14},
		"unwinding by return": {join(descend, long, w.Const32(0), op(w.OpReturn)), 1 << 14},
		"unwinding by branch": {join(descend, long, w.Const32(0), op(w.OpBr, 0)), 1 << 14},
		"fill":                {countdown(w.Const32(0), w.Const32(0), w.Const32(1<<20), op(opMisc, miscMemoryFill, 0), work(1<<18)), 64},
		"copy":                {countdown(w.Const32(0), w.Const32(9), w.Const32(1<<20), op(opMisc, miscMemoryCopy, 0, 0), work(1<<18)), 64},
	} {
		t.Run(name, func(t *testing.T) {
			wasm := bytes.Replace(single(c.code), w.Section(w.Exports, op(1, 'f', kindFunc, 0)),
				w.Section(w.Exports, op(1, 'f', kindFunc, 0), op(1, 'g', kindGlobal, 0)), 1)
			var m api.Module
			var done, longest uint64
			yields := 0
			note := func() {
				now := m.ExportedGlobal("g").Get()
				done, longest = now, max(longest, now-done)
				yields++
			}
			m = instantiate(t, newRuntime(t, wazero.NewRuntimeConfig()), rewritten(t, wasm), note)
			_, err := m.ExportedFunction("f").Call(t.Context(), c.arg)
			must(t, err)
			if note(); done < 4*allowance || longest > allowance*5/4 || yields > 50 {
				t.Errorf("%d units of work had %d yields, at most %d apart", done, yields, longest)
			}
		})
	}
}

func TestEveryCallToTheHostYields(t *testing.T) {
	yields := 0
	m := instantiate(t, newRuntime(t, wazero.NewRuntimeConfig()), rewritten(t, generate(0)), func() { yields++ })
	_, err := m.ExportedFunction("0").Call(t.Context(), 1, 2)
	must(t, err)
	if yields != 2 { // The start function calls the host too.
		t.Errorf("%d yields", yields)
	}
}

func TestTablesAndReferencesAreBounded(t *testing.T) {
	rt := newRuntime(t, wazero.NewRuntimeConfig())
	grow := instantiate(t, rt, rewritten(t, single(op(opRefNull, w.FuncRef, w.OpLocalGet, 0, opMisc, miscTableGrow, 0))), func() {})
	for _, step := range [][2]int32{{tableRoom + 1, -1}, {tableRoom, 1}, {1, -1}} {
		results, err := grow.ExportedFunction("f").Call(t.Context(), uint64(step[0]))
		if err != nil || int32(results[0]) != step[1] {
			t.Errorf("growing by %d gave %v, %v", step[0], results, err)
		}
	}

	refs := instantiate(t, rt, rewritten(t, single(countdown(w.Const32(0), op(opRefFunc, 0, opTableSet, 0)))), func() {})
	if spent := w.Allocated(func() {
		_, err := refs.ExportedFunction("f").Call(t.Context(), 1<<20)
		must(t, err)
	}); spent > 8<<20 {
		t.Errorf("ref.func allocated %d bytes", spent)
	}
}
