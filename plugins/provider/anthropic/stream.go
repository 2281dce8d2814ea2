package anthropic

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

// maxOpenBlocks bounds the state.
const maxOpenBlocks = 1024

func (s *step) readFrame(frame *abi.Frame) {
	data := strings.TrimSpace(string(frame.Data))
	switch {
	case !s.attempt.Accepted():
		s.refused(data)
	case frame.Event == "error":
		s.failedInStream(data)
	case data == "":
	case data[0] == '{' && gjson.Valid(data):
		s.readEvent(frame.Event, data)
	case frame.Event == "" && s.began == 0:
		s.fail(notMessage, checkURL, data)
	case frame.Event == "" || strings.HasPrefix(frame.Event, "message") || strings.HasPrefix(frame.Event, "content_block_"):
		// To skip it would leave a hole in the reply.
		s.conclude("the model's stream has an event that is not valid JSON")
	}
}

func (s *step) readEvent(name, data string) {
	var kind, index, delta gjson.Result
	event := gjson.Parse(data)
	event.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "type":
			kind = value
		case "index":
			index = value
		case "delta":
			delta = value
		}
		return true
	})
	switch cmp.Or(kind.Str, name) {
	case "content_block_delta":
		if i := s.findOpen(index); i >= 0 {
			s.readDelta(&s.open[i], delta)
		}
	case "content_block_start":
		if index.Type != gjson.Number || index.Int() != s.started {
			s.outOfOrder()
		} else {
			s.startBlock(event.Get("content_block"))
		}
	case "content_block_stop":
		if i := s.findOpen(index); i >= 0 {
			s.stopBlock(i)
		}
	case "message_start":
		s.readUsage(event.Get("message.usage"))
	case "message_delta":
		s.readUsage(event.Get("usage"))
		s.readStopReason(delta)
	case "message_stop":
		s.conclude(noStopReason)
	case "message":
		s.readWhole(event)
	case "error":
		s.failedInStream(data)
	case "":
		if event.Get("error").Exists() {
			s.failedInStream(data)
		} else if s.began == 0 {
			s.fail(notMessage, checkURL, data)
		}
	default: // a ping, or a type that is newer than this plugin
		return
	}
	s.began = 1
}

// readWhole reads the answer of a server that does not stream.
func (s *step) readWhole(message gjson.Result) {
	for _, content := range message.Get("content").Array() {
		if s.startBlock(content); s.decided {
			return
		}
		s.stopBlock(len(s.open) - 1)
	}
	s.readUsage(message.Get("usage"))
	if s.readStopReason(message); !s.decided {
		s.conclude(noStopReason)
	}
}

// findOpen returns a block's place in s.open. If it has none, the attempt ends.
func (s *step) findOpen(index gjson.Result) int {
	i := slices.IndexFunc(s.open, func(b block) bool { return index.Type == gjson.Number && b.index == index.Int() })
	if i < 0 {
		s.outOfOrder()
	}
	return i
}

func (s *step) outOfOrder() { s.retry("the model's stream has a content block out of order", "") }

func (s *step) startBlock(content gjson.Result) {
	if len(s.open) >= maxOpenBlocks {
		s.fail("the model's stream has more than "+strconv.Itoa(maxOpenBlocks)+" content blocks open at once", "", "")
		return
	}
	b := block{index: s.started}
	switch content.Get("type").Str {
	case "text":
		b.kind = textBlock
		s.extend(b.index, abi.PartText, content.Get("text").Str)
	case "tool_use":
		b.kind = toolBlock
		call := abi.Part{Kind: abi.PartToolCall, CallID: content.Get("id").Str, Name: s.aliases.Tool(content.Get("name").Str)}
		if input := content.Get("input"); len(input.Map()) > 0 { // an empty one only holds the place of the deltas
			call.Text = input.Raw
		}
		s.emit(b.index, call)
	case "thinking", "redacted_thinking":
		b.kind = thinkingBlock
		s.startThought(&b, content)
	}
	s.open, s.started = append(s.open, b), s.started+1
}

// readDelta goes by the block's kind too: a tool that the server runs itself
// streams its input in the same way, and must not become a call.
func (s *step) readDelta(b *block, delta gjson.Result) {
	switch kind := delta.Get("type").Str; {
	case b.kind == textBlock && kind == "text_delta":
		s.extend(b.index, abi.PartText, delta.Get("text").Str)
	case b.kind == toolBlock && kind == "input_json_delta":
		s.extend(b.index, abi.PartToolCall, delta.Get("partial_json").Str)
	case b.kind == thinkingBlock && kind == "thinking_delta":
		s.extendThought(b, thinkingMark, delta.Get("thinking"))
	case b.kind == thinkingBlock && kind == "signature_delta":
		s.extendThought(b, signatureMark, delta.Get("signature"))
	}
}

func (s *step) stopBlock(i int) {
	if s.open[i].kind == thinkingBlock {
		s.thoughts++
	}
	s.open = slices.Delete(s.open, i, i+1)
}

// readUsage takes each count as a total so far. One that is left out stands.
func (s *step) readUsage(usage gjson.Result) {
	usage.ForEach(func(key, value gjson.Result) bool {
		switch {
		case value.Type != gjson.Number:
		case key.Str == "input_tokens":
			s.inputTokens = value.Int()
		case key.Str == "cache_creation_input_tokens":
			s.cacheWriteTokens = value.Int()
		case key.Str == "cache_read_input_tokens":
			s.cacheReadTokens = value.Int()
		case key.Str == "output_tokens":
			s.outputTokens = value.Int()
		}
		return true
	})
}
