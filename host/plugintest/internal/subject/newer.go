package subject

import (
	"bytes"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"github.com/tinylib/msgp/msgp"
)

const newField = "from_a_newer_host"

// A NewerHost adds a field to every object of each request, while it is on.
type NewerHost struct{ On atomic.Bool }

// Rewrite takes a request as the sandbox has encoded it, under either convention.
func (h *NewerHost) Rewrite(request []byte) []byte {
	switch {
	case !h.On.Load():
		return request
	case bytes.HasPrefix(request, []byte("{")):
		return widenJSON(nil, gjson.ParseBytes(request))
	}
	out, _ := widenMsgpack(nil, request)
	return out
}

func widenJSON(out []byte, value gjson.Result) []byte {
	switch {
	case value.IsObject():
		out = append(out, `{"`+newField+`":[{"a":1.5},null]`...)
		for name, member := range value.ForEach {
			out = widenJSON(append(out, ","+name.Raw+":"...), member)
		}
		return append(out, '}')
	case value.IsArray():
		out = append(out, '[')
		for i, element := range value.Array() {
			if i > 0 {
				out = append(out, ',')
			}
			out = widenJSON(out, element)
		}
		return append(out, ']')
	}
	return append(out, value.Raw...)
}

// widenMsgpack copies one value. Its input is the host's own, so it is well formed.
func widenMsgpack(out, in []byte) (_, rest []byte) {
	var values uint32
	switch msgp.NextType(in) {
	case msgp.MapType:
		values, rest, _ = msgp.ReadMapHeaderBytes(in)
		out = msgp.AppendString(msgp.AppendMapHeader(out, values+1), newField)
		out, _ = msgp.AppendIntf(out, []any{map[string]any{"a": 1.5}, nil})
		values *= 2
	case msgp.ArrayType:
		values, rest, _ = msgp.ReadArrayHeaderBytes(in)
		out = msgp.AppendArrayHeader(out, values)
	default:
		rest, _ = msgp.Skip(in)
		out = append(out, in[:len(in)-len(rest)]...)
	}
	for range values {
		out, rest = widenMsgpack(out, rest)
	}
	return out, rest
}
