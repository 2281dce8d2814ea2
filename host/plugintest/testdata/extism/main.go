// Extism holds two providers under the Extism convention. Both finish at once.
// "strict" refuses a request with a field that it does not know; "lenient" does not.
package main

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

func main() {}

const manifest = `{"describe": {"abi": 1, "plugins": [
	{"kind": "provider", "name": "strict", "version": "1"}, {"kind": "provider", "name": "lenient", "version": "1"}]}}`

func answer(request string) string {
	event := gjson.Get(request, "step.event")
	for name := range event.ForEach {
		if gjson.Get(request, "plugin").Str == "strict" && !slices.Contains(strings.Fields("kind turn response frames error"), name.Str) {
			return `{"error": {"code": "invalid", "message": "unknown field"}}`
		}
	}
	switch op := gjson.Get(request, "op").Str; {
	case !gjson.Valid(request):
		panic("the request is not JSON")
	case op == "describe":
		return manifest
	case op != "step":
		return `{"error": {"code": "unsupported", "message": "unknown operation"}}`
	case event.Get("kind").Str == "start":
		return `{"step": {"actions": [{"kind": "finish"}]}}`
	}
	return `{"step": {}}`
}

//go:wasmexport holdfast
func holdfast() uint32 {
	request, offset := make([]byte, inputLength()), inputOffset()
	for i := range request {
		request[i] = byte(load(offset + uint64(i)))
	}
	reply := answer(string(request))
	block := alloc(uint64(len(reply)))
	for i := range len(reply) {
		store(block+uint64(i), uint32(reply[i]))
	}
	outputSet(block, uint64(len(reply)))
	return 0
}

//go:wasmimport extism:host/env input_offset
func inputOffset() uint64

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env output_set
func outputSet(block, size uint64)

//go:wasmimport extism:host/env alloc
func alloc(size uint64) uint64

//go:wasmimport extism:host/env load_u8
func load(address uint64) uint32

//go:wasmimport extism:host/env store_u8
func store(address uint64, value uint32)
