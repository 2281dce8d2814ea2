package rewrite

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	w "github.com/holdfast/holdfast/host/internal/wasmtest"
)

func TestRefuses(t *testing.T) {
	many := func(n int, code ...byte) []byte { return bytes.Repeat(code, n) }
	locals := func(n uint32, code ...[]byte) []byte {
		return w.Sized(join(op(1), u32(n), op(w.I32), join(code...), op(opEnd)))
	}
	types := w.Section(w.Types, op(w.Signature, 0, 0))
	functions := func(n int, globals, code []byte) []byte {
		return w.Module(types, w.Section(w.Functions, slices.Repeat([][]byte{{0}}, n)...), globals, w.Section(w.Code, slices.Repeat([][]byte{code}, n)...))
	}
	globals := w.Section(w.Globals, slices.Repeat([][]byte{{w.I32, 1, opConstI32, 0, opEnd}}, 5000)...)
	branch := op(opLocalGet, 0, opBrIf, 0)
	huge := u32(1 << 30)

	for name, c := range map[string]struct {
		wasm []byte
		want string
	}{
		// The next index after the module's own would be an added one.
		"read the counter":    {single(op(opGlobalGet, 1)), "no global 1"},
		"write the counter":   {single(op(opGlobalSet, 1)), "no global 1"},
		"export the counter":  {w.Module(w.Section(w.Exports, op(0, kindGlobal, 0))), "no global 0"},
		"copy the counter":    {w.Module(w.Section(w.Globals, op(w.I32, 0, opGlobalGet, 1, opEnd))), "the constant 0x23"},
		"call a function":     {single(op(opCall, 1)), "no function 1"},
		"refer to a function": {single(op(opRefFunc, 1)), "no function 1"},
		"export a function":   {w.Module(w.Section(w.Exports, op(0, kindFunc, 0))), "no function 0"},
		"start a function":    {w.Module(op(w.Start, 1, 0)), "no function 0"},
		"list a function":     {w.Module(w.Section(w.Elements, op(1, kindFunc, 1, 0))), "no function 0"},
		"call by a type":      {single(op(opCallIndirect, 1, 0)), "no type 1"},
		"block of a type":     {single(op(opBlock, 1, opEnd)), "no such type"},
		"function of a type":  {w.Module(w.Section(w.Functions, op(0))), "no type 0"},
		"jump past the exit":  {single(op(opCall, 0, opBr, 1)), "no label 1"},
		"end before the exit": {single(op(opCall, 0, opEnd)), "left over"},
		"code without a type": {w.Module(w.Section(w.Code, w.Func())), "code for no function"},
		"type without code":   {w.Module(types, w.Section(w.Functions, op(0))), "has no code"},

		"tail call":       {single(op(0x12, 0)), "instruction 0x12"},
		"atomics":         {single(op(0xfe, 0x03, 0)), "instruction 0xfe"},
		"padded opcode":   {single(op(opVector, vecConst|0x80, 0), make([]byte, 16)), "0xfd 0xc"},
		"second memory":   {single(op(opMemoryGrow, 1)), "the memory 0x1"},
		"shared memory":   {w.Module(w.Section(w.Memories, op(3, 1, 1))), "limit 0x3"},
		"imported memory": {w.Module(w.Section(w.Imports, op(1, 'a', 1, 'b', 2, 0, 1))), "imports a.b, which is not a function"},
		"section twice":   {w.Module(types, types), "out of order"},

		"false count":       {w.Module(op(w.Types), w.Sized(huge)), "cut short"},
		"false data length": {w.Module(w.Section(w.Data, join(op(1), huge))), "cut short"},
		"false labels":      {single(op(opBrTable), huge), "cut short"},
		"locals":            {withCode(locals(1 << 31)), "the limit is 50000"},
		"locals in all":     {functions(1000, nil, locals(maxLocals)), "too complex to compile, for its size"},
		"long function":     {single(many(maxFunctionBytes, opNop)), "the limit is 1048576"},
		"deep loops":        {single(many(300, opLoop, typeEmpty), many(300, opEnd)), "more than 200 deep"},
		"branches":          {single(many(30_000, branch...)), "function 0 is too complex"},
		"locals, branches":  {withCode(locals(5000, many(1000, branch...))), "function 0 is too complex"},
		"locals, loops":     {withCode(locals(20_000, op(opLoop, typeEmpty, opEnd))), "function 0 is too complex"},
		"loads, branches":   {single(many(10_000, opFirstLoad, 0, 0), many(2000, branch...)), "function 0 is too complex"},
		"globals, calls":    {functions(1, globals, w.Func(many(1000, opCall, 0))), "function 0 is too complex"},
	} {
		var err error
		spent := w.Allocated(func() { _, err = Module(c.wasm) })
		if err == nil || !strings.Contains(err.Error(), c.want) || spent > 16<<20 {
			t.Errorf("%s: got %v after allocating %d bytes, want an error with %q", name, err, spent, c.want)
		}
	}
}

// Custom sections are dropped unread, so the runtime never trusts their lengths.
func TestCustomSectionsAreDropped(t *testing.T) {
	plain := single(w.Const32(0))
	names := join(op(w.Custom), w.Sized(join(w.Sized([]byte("name")), op(1, 5), u32(1<<31))))
	if !bytes.Equal(rewritten(t, join(plain, names)), rewritten(t, plain)) {
		t.Error("a name section changed the result")
	}
}

func FuzzModule(f *testing.F) {
	f.Add(generate(1))
	f.Add(w.Constant("p", "text"))
	f.Add(single(countdown(op(opRefFunc, 0, opDrop))))
	rt := newRuntime(f, wazero.NewRuntimeConfigInterpreter())
	f.Fuzz(func(t *testing.T, wasm []byte) {
		var result Result
		var err error
		if spent := w.Allocated(func() { result, err = Module(wasm) }); spent > 8<<20+1000*uint64(len(wasm)) {
			t.Fatalf("%d bytes allocated for %d", spent, len(wasm))
		}
		if err != nil {
			return
		}
		// What is written can be read, and is valid if the original is.
		if _, err := Module(result.Wasm); err != nil && strings.HasPrefix(err.Error(), invalid) {
			t.Fatal(err)
		}
		original := wasm[:len(header):len(header)]
		for r := (&reader{data: wasm, at: len(header), err: new(error)}); r.more(); {
			start := r.at
			if id, _ := r.byte(), r.bytes(); id != secCustom {
				original = append(original, r.since(start)...)
			}
		}
		if err := validate(rt, result.Wasm); err != nil && validate(rt, original) == nil {
			t.Fatal(err)
		}
	})
}
