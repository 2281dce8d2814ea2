// Package rewrite makes a WebAssembly module safe to compile and possible to
// interrupt.
//
// Compiled guest code runs outside Go's scheduler: until it returns, nothing
// can stop it, and the collector waits for it. A rewritten module calls WASI's
// sched_yield after a bounded amount of work, and the host stops it there.
//
// Work is counted down in an added global, in bytes of code. Each stretch of
// code is paid for where it begins:
//
//   - entering a function costs its length, and so does leaving one that makes
//     calls, or a deep stack could unwind for any time unseen;
//   - each turn of a loop costs the loop's length;
//   - a bulk instruction costs in proportion to its count;
//   - a call to the host may take any time, so each is followed by a yield.
//
// The module cannot reach what is added: an index past the end of its own
// types, functions, globals or labels is refused. That rests on reading each
// instruction as the runtime does, so the package takes exactly the encodings
// of [Features], and refuses the rest. Checking types is left to the runtime.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero/api"
)

// Features are what a module may use. The runtime must enable no others.
const Features = api.CoreFeaturesV2

// A Result is a rewritten module.
type Result struct {
	// Wasm depends on the original alone. It has no custom sections: names and
	// debugging data would describe code that has moved.
	Wasm []byte
	// Overhead is about how many bytes an instance holds for its tables,
	// element segments and globals.
	Overhead int64
	// Imports and Exports are the original's functions.
	Imports []Import
	Exports []string
}

// An Import names a function of the host.
type Import struct{ Module, Name string }

const header = "\x00asm\x01\x00\x00\x00"

// The ids of the sections.
const (
	secCustom = iota
	secType
	secImport
	secFunction
	secTable
	secMemory
	secGlobal
	secExport
	secStart
	secElement
	secCode
	secData
	secDataCount
	sectionIDs
)

// order is how the sections must follow each other.
var order = []byte{
	secType, secImport, secFunction, secTable, secMemory, secGlobal,
	secExport, secStart, secElement, secDataCount, secCode, secData,
}

// A module is what is known of the original, and the sections written so far.
type module struct {
	Result
	types   []signature
	funcs   []uint32 // the type of each function, imports first
	imports uint32
	globals uint32

	mutableGlobals, effortLeft int64

	// refs gives the added global that holds each function named by ref.func.
	refs    map[uint32]uint32
	out     [sectionIDs]section
	scratch []byte // for one function after another
}

type signature struct {
	params, results []byte
	// wrapper is the block type that has the same results and no parameters.
	wrapper []byte
}

// A section is a list of items, or for start and data count just a number.
type section struct {
	present bool
	count   uint32
	items   []byte
}

// add appends an item and returns its index.
func (s *section) add(parts ...[]byte) uint32 {
	for _, part := range parts {
		s.items = append(s.items, part...)
	}
	s.present = true
	s.count++
	return s.count - 1
}

// Module rewrites a module, in time and memory proportional to its size.
func Module(wasm []byte) (Result, error) {
	if !bytes.HasPrefix(wasm, []byte(header)) {
		return Result{}, errors.New(invalid + "it does not begin as version 1 does")
	}
	r := newReader(wasm)
	r.take(uint32(len(header)))
	bodies := split(r)

	m := &module{refs: make(map[uint32]uint32), effortLeft: 2*maxFunctionEffort + effortPerByte*int64(len(wasm))}
	for _, id := range order {
		if body := bodies[id]; body != nil && r.ok() {
			m.readSection(id, body)
		}
		if r.ok() {
			m.extendSection(id, r)
		}
	}
	if !r.ok() {
		return Result{}, *r.err
	}
	m.Wasm = m.join()
	return m.Result, nil
}

// split finds the sections.
func split(r *reader) (bodies [sectionIDs]*reader) {
	for rest := order; r.more(); {
		id, body := r.byte(), r.sized()
		if id == secCustom {
			continue
		}
		at := slices.Index(rest, id)
		if at < 0 {
			r.malformed(fmt.Sprintf("section %d is unknown or out of order", id))
			break
		}
		bodies[id], rest = body, rest[at+1:]
	}
	return bodies
}

func (m *module) join() []byte {
	size := len(header)
	for _, s := range m.out {
		size += len(s.items) + 11 // an id and two numbers
	}
	out := append(make([]byte, 0, size), header...)
	for _, id := range order {
		if s := m.out[id]; s.present {
			count := u32(s.count)
			out = appendU32(append(out, id), uint32(len(count)+len(s.items)))
			out = append(append(out, count...), s.items...)
		}
	}
	return out
}
