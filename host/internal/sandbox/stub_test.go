package sandbox

import (
	"encoding/binary"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

// A stub is a tiny module under the direct convention, assembled here so that
// it can send what the Go SDK never would.
type stub struct {
	manifest []byte // the reply to describe; by default, one provider
	reply    []byte // the reply to everything else
	// ask, if set, goes to the host first. Its answer is appended to reply, as
	// MessagePack's bin 8.
	ask []byte

	body         []byte // replaces the code that sends reply
	start        []byte // the code of _initialize
	importModule string
	importName   string
	exportCall   string
	exportStart  string
	pages        int
}

// Wasm opcodes.
const (
	opUnreachable, opLoop, opIf, opEnd, opBr, opReturn, opCall = 0x00, 0x03, 0x04, 0x0b, 0x0c, 0x0f, 0x10
	opLoad8, opStore8, opConst32, opConst64, opEq              = 0x2d, 0x3a, 0x41, 0x42, 0x46
	opAdd64, opLoad8As64, noResult                             = 0x7c, 0x31, 0x40
)

var endlessLoop = []byte{opLoop, noResult, opBr, 0, opEnd}

func (s stub) wasm() []byte {
	if s.manifest == nil {
		s.manifest = manifestOf(abi.PluginInfo{Kind: abi.KindProvider, Name: "stub"})
	}
	// The request goes at address 0, and the constants follow it.
	const manifestAt = minRequestBuffer
	askAt := manifestAt + len(s.manifest)
	replyAt := askAt + len(s.ask)
	data := slices.Concat(s.manifest, s.ask, s.reply, []byte{0xc4})

	body := s.body
	switch sizeAt := replyAt + len(s.reply) + 1; {
	case body != nil:
	case s.ask == nil:
		body = span(replyAt, len(s.reply))
	default:
		body = slices.Concat(
			const32(sizeAt), const32(askAt), const32(len(s.ask)), const32(sizeAt+1), const32(255),
			[]byte{opCall, 0, opStore8, 0, 0},
			span(replyAt, len(s.reply)+2), const32(sizeAt), []byte{opLoad8As64, 0, 0, opAdd64})
	}
	// A request begins {"op": and "describe" is the only operation of 8 letters.
	call := slices.Concat(const32(4), []byte{opLoad8, 0, 0}, const32(0xa8), []byte{opEq, opIf, noResult},
		span(manifestAt, len(s.manifest)), []byte{opReturn, opEnd}, body)

	name := func(given, usual string) []byte {
		if given == "" {
			given = usual
		}
		return sized([]byte(given))
	}
	code := func(body []byte) []byte { return sized(slices.Concat([]byte{0}, body, []byte{opEnd})) }
	const function, memory, signature = 0, 2, 0x60
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		section(1, // types
			[]byte{signature, 4, i32, i32, i32, i32, 1, i32}, []byte{signature, 1, i32, 1, i32},
			[]byte{signature, 1, i32, 1, i64}, []byte{signature, 0, 0}),
		section(2, slices.Concat(name(s.importModule, directModule), name(s.importName, directImport), []byte{function, 0})),
		section(3, []byte{1}, []byte{2}, []byte{3}), // the functions' types
		section(5, binary.AppendUvarint([]byte{0}, uint64(max(s.pages, 3+len(data)>>16)))),
		section(7, // exports
			append(name("", "memory"), memory, 0), append(name("", directBuffer), function, 1),
			append(name(s.exportCall, directCall), function, 2), append(name(s.exportStart, "_initialize"), function, 3)),
		section(10, code(const32(0)), code(call), code(s.start)),
		section(11, slices.Concat([]byte{0}, const32(manifestAt), []byte{opEnd}, sized(data))))
}

func section(id byte, items ...[]byte) []byte {
	return append([]byte{id}, sized(append([]byte{byte(len(items))}, slices.Concat(items...)...))...)
}

func sized(b []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(b))), b...) }

func const32(n int) []byte { return positive(opConst32, uint64(n)) }

// span is the result of holdfast_call for the given bytes.
func span(address, length int) []byte { return positive(opConst64, uint64(address)<<32|uint64(length)) }

// positive writes an instruction whose operand is signed LEB128.
func positive(op byte, n uint64) []byte {
	b := binary.AppendUvarint([]byte{op}, n)
	if last := len(b) - 1; b[last]&0x40 != 0 {
		b[last] |= 0x80
		b = append(b, 0)
	}
	return b
}

// object is a message that need not fit the types of package abi.
type object = map[string]any

func pack(message any) []byte {
	data, err := msgp.AppendIntf(nil, message)
	if err != nil {
		panic(err)
	}
	return data
}

func manifestOf(plugins ...abi.PluginInfo) []byte {
	return pack(&abi.Reply{Describe: &abi.Manifest{ABI: abi.Version, Plugins: plugins}})
}

// stateOnly is the reply {"step": {"state": ...}}, less the state.
var stateOnly = []byte("\x81\xa4step\x81\xa5state")
