package wasmtest

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/holdfast/holdfast/abi"
)

// Constant returns a module that holds one provider of the given name, which
// answers every step with the text and finishes. It compiles in microseconds.
func Constant(name, text string) []byte {
	return Stub{
		Manifest: Manifest(abi.PluginInfo{Kind: abi.KindProvider, Name: name, Version: "1.0.0"}),
		Reply: pack(&abi.Reply{Step: &abi.StepResult{Actions: []abi.Action{
			{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: text}}},
			{Kind: abi.ActionFinish, Finish: &abi.Finish{}},
		}}}),
	}.Wasm()
}

// Manifest encodes the reply to describe of a module that holds these plugins.
func Manifest(plugins ...abi.PluginInfo) []byte {
	return pack(&abi.Reply{Describe: &abi.Manifest{ABI: abi.Version, Plugins: plugins}})
}

func pack(reply *abi.Reply) []byte {
	data, _ := reply.MarshalMsg(nil) // No message has a field that can fail to encode.
	return data
}

// A Stub is a tiny module under the direct convention, assembled by hand so
// that it can do what the Go SDK never would.
type Stub struct {
	Manifest []byte // the reply to describe; by default, one provider named "stub"
	Reply    []byte // the reply to everything else
	// Ask, if set, goes to the host first. Its answer is appended to Reply, as
	// MessagePack's bin 8.
	Ask []byte

	Body   []byte // replaces the code that sends Reply
	Start  []byte // the code of _initialize
	Helper []byte // the code of function HelperFunc, of type (i32) -> i32

	ImportModule, ImportName string
	ExportCall, ExportStart  string
	Pages                    int
}

// HelperFunc is the index of a stub's Helper.
const HelperFunc = 4

// Wasm assembles the module.
func (s Stub) Wasm() []byte {
	if s.Manifest == nil {
		s.Manifest = Manifest(abi.PluginInfo{Kind: abi.KindProvider, Name: "stub"})
	}
	if s.Helper == nil {
		s.Helper = Const32(0)
	}
	// The constants go at address 0, and the request after them.
	askAt := len(s.Manifest)
	replyAt := askAt + len(s.Ask)
	data := slices.Concat(s.Manifest, s.Ask, s.Reply, []byte{0xc4})
	requestAt := len(data) + 256

	body := s.Body
	switch sizeAt := len(data); {
	case body != nil:
	case s.Ask == nil:
		body = Span(replyAt, len(s.Reply))
	default:
		body = slices.Concat(
			Const32(sizeAt), Const32(askAt), Const32(len(s.Ask)), Const32(sizeAt+1), Const32(255),
			[]byte{OpCall, 0, OpStore8, 0, 0},
			Span(replyAt, len(s.Reply)+2), Const32(sizeAt), []byte{OpLoad8As64, 0, 0, OpAdd64})
	}
	// A request begins {"op": and "describe" is the only operation of 8 letters.
	call := slices.Concat(Const32(requestAt+4), []byte{OpLoad8, 0, 0}, Const32(0xa8), []byte{OpEq, OpIf, NoResult},
		Span(0, len(s.Manifest)), []byte{OpReturn, OpEnd}, body)

	name := func(given, usual string) []byte { return Sized([]byte(cmp.Or(given, usual))) }
	const function, memory = 0, 2
	return Module(
		Section(Types,
			[]byte{Signature, 4, I32, I32, I32, I32, 1, I32}, []byte{Signature, 1, I32, 1, I32},
			[]byte{Signature, 1, I32, 1, I64}, []byte{Signature, 0, 0}),
		Section(Imports, slices.Concat(name(s.ImportModule, "holdfast"), name(s.ImportName, "call"), []byte{function, 0})),
		Section(Functions, []byte{1}, []byte{2}, []byte{3}, []byte{1}),
		Section(Memories, binary.AppendUvarint([]byte{0}, uint64(max(s.Pages, 3+requestAt>>16)))),
		Section(Exports,
			append(name("", "memory"), memory, 0), append(name("", "holdfast_buffer"), function, 1),
			append(name(s.ExportCall, "holdfast_call"), function, 2), append(name(s.ExportStart, "_initialize"), function, 3)),
		Section(Code, Func(Const32(requestAt)), Func(call), Func(s.Start), Func(s.Helper)),
		Section(Data, slices.Concat([]byte{0}, Const32(0), []byte{OpEnd}, Sized(data))))
}

// Span is the result of holdfast_call for the given bytes.
func Span(address, length int) []byte { return Const64(int64(address)<<32 | int64(length)) }
