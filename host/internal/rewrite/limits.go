package rewrite

// Limits on what a module declares. Real programs stay far below them.
const (
	maxTypes         = 100_000
	maxImports       = 1_000
	maxFunctions     = 1_000_000
	maxTables        = 16
	maxGlobals       = 100_000
	maxExports       = 100_000
	maxSegments      = 200_000
	maxArity         = 1_000
	maxLocals        = 50_000
	maxFunctionBytes = 1 << 20
	maxLoopDepth     = 200
	maxRefs          = 1_000 // functions named by ref.func in code

	// tableRoom is how many entries a table may grow by.
	tableRoom = 1 << 14
)

// What an instance holds for an entry of a table, and for a global or an
// element of a segment.
const tableEntryBytes, referenceBytes = 8, 64

// The compiler's time and memory grow with products, such as a function's
// locals times its branches, so a few kilobytes can ask for gigabytes; and it
// cannot be stopped inside a function. Effort estimates those products, in
// units of at worst a few microseconds and a hundred bytes.
const (
	maxFunctionEffort = 4 << 20
	// A module may take maxFunctionEffort twice, and effortPerByte beyond that.
	// Programs in Go, Rust and C take a quarter of this or less.
	effortPerByte = 8
)

// A shape is what makes a function hard to compile.
type shape struct {
	locals, calls, loops int64
	// forks counts the places where control divides or meets.
	forks int64
	// values counts those passed by all calls and branches.
	values int64
	// nesting adds up how deep in loops each loop is.
	nesting int64
	// bounds adds up, over forks, the memory accesses that must have come
	// before. The compiler copies its knowledge of each to every block.
	bounds int64
}

func (m *module) effortOf(s shape) int64 {
	return s.values + s.locals + int64(m.globals)/64 +
		s.locals*(s.forks+s.nesting) + m.mutableGlobals*(s.forks+s.calls) +
		s.forks*s.forks/128 + s.locals*s.locals*s.loops/32 + s.bounds/4
}

func (m *module) spendOn(r *reader, function int, s shape) {
	effort := m.effortOf(s)
	if effort > maxFunctionEffort {
		r.refuse("its function %d is too complex to compile (%d locals, %d branches, %d loops, %d calls); "+
			"optimize the build, or split the function", function, s.locals, s.forks, s.loops, s.calls)
	}
	m.spend(r, effort)
}

func (m *module) spend(r *reader, effort int64) {
	if m.effortLeft -= effort; m.effortLeft < 0 {
		r.refuse("it is too complex to compile, for its size; optimize the build")
	}
}
