package openai

import (
	"encoding/binary"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// OpenRouter streams reasoning_details a few words at a time, and wants them
// back unchanged. Kept as they came, a secret in the reasoning would be stored
// in fragments that the host cannot recognise. So they go in two opaque parts:
//
//	words:  the text of all the details, end to end, still JSON-escaped
//	layout: for each detail a zero byte, the JSON before its text, the length
//	        of its text, and the JSON after it
//
// If the host drops either, none of the reasoning goes back.
const (
	layoutIndex = 0
	wordsIndex  = 1
)

func (s *step) keepReasoning(detail gjson.Result) {
	before, words, after := detail.Raw, "", ""
	for _, member := range []string{"text", "summary"} {
		if text := gjson.Get(detail.Raw, member); text.Str != "" {
			start, end := text.Index+1, text.Index+len(text.Raw)-1
			before, words, after = detail.Raw[:start], detail.Raw[start:end], detail.Raw[end:]
			break
		}
	}
	layout := wire.AppendString(binary.AppendVarint(wire.AppendString([]byte{0}, before), int64(len(words))), after)
	s.emit(layoutIndex, abi.Part{Kind: abi.PartOpaque, Opaque: layout})
	if words != "" {
		s.emit(wordsIndex, abi.Part{Kind: abi.PartOpaque, Opaque: []byte(words)})
	}
}

// reasoningDetails rebuilds the array, or returns "" if it is not all there.
func reasoningDetails(parts []abi.Part) string {
	var layout, words wire.Reader
	for _, p := range parts {
		switch {
		case p.Kind != abi.PartOpaque || len(p.Opaque) == 0:
		case p.Opaque[0] == 0: // JSON never holds a zero byte
			layout.Rest = p.Opaque
		default:
			words.Rest = p.Opaque
		}
	}
	if !layout.More() {
		return ""
	}
	w := new(wire.JSON).Raw("[")
	for layout.More() {
		layout.Take(1)
		w.Item(layout.Text()).Raw(string(words.Take(layout.Number()))).Raw(layout.Text())
	}
	if w.Raw("]"); layout.Bad || words.Bad || words.More() || !gjson.ValidBytes(w.Bytes) {
		return ""
	}
	return string(w.Bytes)
}
