package openai

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

// maxCalls bounds the state.
const maxCalls = 1024

func (s *step) readFrame(frame *abi.Frame) {
	data := strings.TrimSpace(string(frame.Data))
	switch {
	case !s.attempt.Accepted():
		s.refused(data)
	case frame.Event == "error":
		s.failedInStream(gjson.Parse(data), data)
	case data == "[DONE]":
		s.readDone()
	case data == "":
	case data[0] == '{' && gjson.Valid(data):
		s.readChunk(gjson.Parse(data))
	case frame.Event != "" && frame.Event != "message": // such as a ping
	case data[0] != '{' && s.chunks == 0:
		s.fail(notCompletion, checkURL, data)
	default: // to skip it would leave a hole in the reply
		s.conclude("the model's stream has a chunk that is not valid JSON")
	}
}

func (s *step) readChunk(chunk gjson.Result) {
	var choice gjson.Result
	failed, isChunk := false, false
	chunk.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "choices":
			choice = value.Get("0")
		case "usage":
			if value.IsObject() { // a running total, where it comes more than once
				s.inputTokens, s.outputTokens = value.Get("prompt_tokens").Int(), value.Get("completion_tokens").Int()
			}
		case "error":
			failed = failed || isError(value)
		case "object":
			failed = failed || value.Str == "error"
			isChunk = value.Str == "chat.completion.chunk"
		}
		return true
	})

	var delta, message, reason, choiceError gjson.Result
	choice.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "delta":
			delta = value
		case "message":
			message = value
		case "finish_reason":
			reason = value
		case "error":
			choiceError = value
		}
		return true
	})
	// A server that does not stream sends the message whole.
	whole := s.chunks == 0 && !delta.IsObject() && message.IsObject()
	if whole {
		delta = message
	}
	s.chunks++
	s.stray = ""
	if !choice.IsObject() && !isChunk && s.ending == notEnded {
		s.stray = chunk.Raw
	}
	s.readDelta(delta, whole)

	switch {
	case s.decided:
	case failed:
		s.failedInStream(chunk, chunk.Raw)
	case isError(choiceError):
		s.failedInStream(choice, choice.Raw)
	case reason.Str != "":
		s.readFinishReason(reason.Str)
		if whole && !s.decided {
			s.readDone()
		}
	}
}

func isError(value gjson.Result) bool { return value.IsObject() || value.Str != "" }

func (s *step) readDelta(delta gjson.Result, whole bool) {
	delta.ForEach(func(key, value gjson.Result) bool {
		switch {
		case key.Str == "content" && value.IsArray():
			for _, block := range value.Array() {
				s.readText(block.Get("text"))
			}
		case key.Str == "content" || key.Str == "refusal":
			s.readText(value)
		case key.Str == "reasoning_details" && value.IsArray():
			for _, detail := range value.Array() {
				s.keepReasoning(detail)
			}
		case key.Str == "tool_calls" && value.IsArray():
			for i, call := range value.Array() {
				index := int64(-1)
				if given := call.Get("index"); whole {
					index = int64(i)
				} else if given.Type == gjson.Number {
					index = given.Int()
				}
				s.readCall(index, call.Get("id").String(), call.Get("function"))
			}
		case key.Str == "function_call" && value.IsObject() && !delta.Get("tool_calls.0").Exists():
			s.readCall(0, "", value)
		}
		return !s.decided
	})
}

func (s *step) readText(value gjson.Result) {
	s.text = append(s.text, joinSurrogates(&s.textHalf, value)...)
}

func (s *step) readCall(index int64, id string, function gjson.Result) {
	if s.decided {
		return
	}
	name, arguments := function.Get("name").Str, function.Get("arguments")
	text := arguments.Raw // some servers send the object itself
	if arguments.Type == gjson.String || arguments.Type == gjson.Null {
		text = joinSurrogates(&s.argumentsHalf, arguments)
	}
	if id == "" && name == "" && text == "" {
		return
	}
	slot := s.slotFor(index, hashID(id), name != "")
	if slot == maxCalls {
		s.fail("the model made more than "+strconv.Itoa(maxCalls)+" tool calls in one reply", "", "")
		return
	}
	s.emit(slot, abi.Part{Kind: abi.PartToolCall, CallID: id, Name: s.aliases.Tool(name), Text: text})
}

// slotFor finds the call that a piece continues, or starts one. The index should
// settle it, but some servers give every call the same index, or none.
func (s *state) slotFor(index, id int64, named bool) int {
	slot := -1
	for i, c := range slices.Backward(s.calls) {
		if c.index == index && (slot < 0 || id != 0 && c.id == id) {
			slot = i
		}
	}
	if slot >= 0 && named && s.calls[slot].named == 1 {
		if otherID := id != 0 && id != s.calls[slot].id; otherID || id == 0 && index < 0 {
			slot = -1
		}
	}
	if slot < 0 {
		slot, s.calls = len(s.calls), append(s.calls, callSlot{index: index})
	}
	if s.calls[slot].id == 0 {
		s.calls[slot].id = id
	}
	if named {
		s.calls[slot].named = 1
	}
	return slot
}

func hashID(id string) int64 {
	if id == "" {
		return 0
	}
	h := fnv.New64a()
	h.Write([]byte(id))
	return int64(h.Sum64() | 1)
}

// joinSurrogates decodes a piece of a string. A server that works in UTF-16 can
// end a piece between the two escapes of one character, so the first waits in half.
func joinSurrogates(half *string, piece gjson.Result) string {
	const size = len(`\ud83d`)
	mayEndInHalf := strings.HasSuffix(piece.Str, "\uFFFD") // what a lone half decodes to
	if piece.Str == "" || *half == "" && !mayEndInHalf {
		return piece.Str
	}
	raw := *half + piece.Raw[1:len(piece.Raw)-1]
	*half = ""
	if cut := len(raw) - size; mayEndInHalf && cut >= 0 && raw[cut:cut+2] == `\u` {
		if unit, _ := strconv.ParseUint(raw[cut+2:], 16, 16); 0xD800 <= unit && unit < 0xDC00 {
			raw, *half = raw[:cut], raw[cut:]
		}
	}
	return gjson.Parse(`"` + raw + `"`).Str
}
