package rewrite

import "math"

// The bytes that stand for types.
const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncRef   = 0x70
	typeExternRef = 0x6f
	typeFunc      = 0x60
	typeEmpty     = 0x40
)

// The kinds of import and export.
const kindFunc, kindGlobal = 0, 3

// lists describes the sections that are lists. Each read function takes one
// item and adds it to the output.
var lists = [sectionIDs]struct {
	what  string
	limit uint32
	read  func(*module, *reader, *section)
}{
	secType:     {"types", maxTypes, (*module).readType},
	secImport:   {"imports", maxImports, (*module).readImport},
	secFunction: {"functions", maxFunctions, (*module).readFunction},
	secTable:    {"tables", maxTables, (*module).readTable},
	secMemory:   {"memories", 1, (*module).readMemory},
	secGlobal:   {"globals", maxGlobals, (*module).readGlobal},
	secExport:   {"exports", maxExports, (*module).readExport},
	secElement:  {"element segments", maxSegments, (*module).readElement},
	secCode:     {"functions", maxFunctions, (*module).readCode},
	secData:     {"data segments", maxSegments, (*module).readData},
}

func (m *module) readSection(id byte, r *reader) {
	out := &m.out[id]
	switch id {
	case secStart:
		*out = section{present: true, count: m.funcIndex(r)}
	case secDataCount:
		*out = section{present: true, count: r.u32()}
	default:
		list := lists[id]
		out.items = make([]byte, 0, r.left()+r.left()/4)
		for n := r.count(list.what, list.limit); n > 0 && r.ok(); n-- {
			list.read(m, r, out)
		}
	}
	r.finish()
}

func (m *module) readType(r *reader, out *section) {
	values := func(what string) []byte {
		n := r.count(what, maxArity)
		start := r.at
		for range n {
			r.valueType()
		}
		return r.since(start)
	}
	start := r.at
	r.expect("the kind of type", typeFunc)
	t := signature{params: values("parameters in a function"), results: values("results in a function")}
	m.types = append(m.types, t)
	m.spend(r, 1+t.arity())
	out.add(r.since(start))
}

func (t signature) arity() int64 { return int64(len(t.params) + len(t.results)) }

func (m *module) readImport(r *reader, out *section) {
	start := r.at
	from, name := r.bytes(), r.bytes()
	if r.byte() != kindFunc {
		r.refuse("it imports %.100s.%.100s, which is not a function; it must define its own memory, tables and globals", from, name)
	}
	m.funcs = append(m.funcs, r.index("type", len(m.types)))
	m.imports++
	m.Imports = append(m.Imports, Import{string(from), string(name)})
	out.add(r.since(start))
}

func (m *module) readFunction(r *reader, out *section) {
	t := r.index("type", len(m.types))
	m.funcs = append(m.funcs, t)
	out.add(u32(t))
}

// limits reads the least and greatest size of a table or memory.
func limits(r *reader) (least, most uint32) {
	switch flags := r.byte(); flags {
	case 0:
		return r.u32(), math.MaxUint32
	case 1:
		return r.u32(), r.u32()
	default:
		r.unsupported("the kind of limit", uint32(flags))
		return 0, 0
	}
}

// readTable gives every table a greatest size, since the runtime has no limit.
func (m *module) readTable(r *reader, out *section) {
	start := r.at
	r.refType()
	kind := r.since(start)
	least, most := limits(r)
	most = uint32(min(uint64(most), uint64(least)+tableRoom))
	m.Overhead += int64(most) * tableEntryBytes
	out.add(kind, []byte{1}, u32(least), u32(most))
}

func (*module) readMemory(r *reader, out *section) {
	start := r.at
	limits(r)
	out.add(r.since(start))
}

func (m *module) readGlobal(r *reader, out *section) {
	start := r.at
	r.valueType()
	if r.byte() != 0 {
		m.mutableGlobals++
	}
	kind := r.since(start)
	out.add(kind, m.constant(r))
	m.globals++
	m.Overhead += referenceBytes
}

// constant reads and returns a constant expression.
func (m *module) constant(r *reader) []byte {
	start := r.at
	switch op := r.byte(); op {
	case opRefFunc:
		out := append(appendU32([]byte{op}, m.funcIndex(r)), opEnd)
		r.expect("the instruction", opEnd)
		return out
	case opVector:
		r.expect("the constant", vecConst)
		r.take(16)
	case opConstI32, opConstI64, opConstF32, opConstF64, opRefNull:
		skipOperands(r, op)
	default: // global.get could name only an imported global.
		r.unsupported("the constant", uint32(op))
	}
	r.expect("the instruction", opEnd)
	return r.since(start)
}

func (m *module) readExport(r *reader, out *section) {
	start := r.at
	name, kind := r.bytes(), r.byte()
	head := r.since(start)
	switch kind {
	case kindFunc:
		m.Exports = append(m.Exports, string(name))
		out.add(head, u32(m.funcIndex(r)))
	case kindGlobal:
		out.add(head, u32(r.index("global", int(m.globals))))
	default:
		out.add(head, u32(r.u32()))
	}
}

func (m *module) readElement(r *reader, out *section) {
	const notActive, explicit, expressions = 1, 2, 4
	flags := r.index("kind of element segment", 8)
	item := u32(flags)
	if flags&(notActive|explicit) == explicit {
		item = appendU32(item, r.u32()) // the table
	}
	if flags&notActive == 0 {
		item = append(item, m.constant(r)...) // the offset
	}
	if flags&(notActive|explicit) != 0 {
		start := r.at
		if flags&expressions != 0 {
			r.refType()
		} else {
			r.expect("the kind of element", kindFunc)
		}
		item = append(item, r.since(start)...)
	}
	n := r.count("elements in a segment", maxFunctions)
	m.Overhead += int64(n) * referenceBytes
	m.spend(r, int64(n))
	for item = appendU32(item, n); n > 0 && r.ok(); n-- {
		if flags&expressions != 0 {
			item = append(item, m.constant(r)...)
		} else {
			item = appendU32(item, m.funcIndex(r))
		}
	}
	out.add(item)
}

func (m *module) readData(r *reader, out *section) {
	const passive, explicit = 1, 2
	start := r.at
	flags := r.index("kind of data segment", 3)
	if flags == explicit {
		r.u32() // the memory
	}
	if flags != passive {
		m.constant(r) // An offset that names a function is of the wrong type.
	}
	r.bytes()
	out.add(r.since(start))
}
