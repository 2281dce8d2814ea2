package anthropic

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// A thinking or redacted_thinking block is one opaque part, a thought:
//
//	thoughtTag, the block's JSON without the two fields that are streamed and
//	without its last brace, and then runs of those fields, each after its mark
//
// The runs stay JSON-escaped, so they go back as they came and hold no mark. A
// run is unbroken however it was streamed, so the host can find a secret in it.
//
// The server signs a block together with all that came before it, and refuses it
// in a conversation that differs. So a reply with thoughts ends in one more
// opaque part, its receipt, which says where they may go back.
//
// Stored runs hold these bytes: a new layout needs a new tag.
const (
	thoughtTag = "\x01anthropic.thought"
	receiptTag = "\x01anthropic.receipt"

	thinkingMark  = 2
	signatureMark = 3
	marks         = "\x02\x03"
)

func (s *step) startThought(b *block, content gjson.Result) {
	head := new(wire.JSON).Raw(thoughtTag + `{"type":`).Raw(content.Get("type").Raw)
	content.ForEach(func(key, value gjson.Result) bool {
		if key.Str != "type" && key.Str != "thinking" && key.Str != "signature" {
			head.Member(key, value)
		}
		return true
	})
	s.extend(b.index, abi.PartOpaque, string(head.Bytes))
	s.extendThought(b, thinkingMark, content.Get("thinking"))
	s.extendThought(b, signatureMark, content.Get("signature"))
}

func (s *step) extendThought(b *block, mark int64, piece gjson.Result) {
	if piece.Type != gjson.String || piece.Str == "" && b.field == thinkingMark {
		return
	}
	if b.field != mark {
		b.field = mark
		s.extend(b.index, abi.PartOpaque, string(rune(mark)))
	}
	s.extend(b.index, abi.PartOpaque, piece.Raw[1:len(piece.Raw)-1])
}

func isThought(p abi.Part) bool {
	return p.Kind == abi.PartOpaque && bytes.HasPrefix(p.Opaque, []byte(thoughtTag))
}

// rebuild returns a thought's block.
func rebuild(thought []byte) string {
	var head, thinking, signature []byte
	rest, into := thought[len(thoughtTag):], &head
	for end := bytes.IndexAny(rest, marks); end >= 0; end = bytes.IndexAny(rest, marks) {
		*into = append(*into, rest[:end]...)
		if into = &thinking; rest[end] == signatureMark {
			into = &signature
		}
		rest = rest[end+1:]
	}
	*into = append(*into, rest...)
	if bytes.HasPrefix(head, []byte(`{"type":"redacted_thinking"`)) {
		return string(head) + "}"
	}
	return string(head) + `,"thinking":"` + string(thinking) + `","signature":"` + string(signature) + `"}`
}

// A receipt describes the request that a reply answered.
type receipt struct {
	prefix   int64 // its fingerprint
	replay   replay
	thoughts int64 // in the reply
}

func (r *receipt) numbers() []*int64 { return []*int64{&r.prefix, (*int64)(&r.replay), &r.thoughts} }

func (s *step) emitReceipt() {
	r := receipt{s.prefix, s.replay, s.thoughts}
	if s.ending == truncated { // the last thought may be cut
		r.thoughts = 0
	}
	if r.thoughts > 0 || r.replay == withheld {
		s.emit(s.started, abi.Part{Kind: abi.PartOpaque, Opaque: wire.AppendNumbers([]byte(receiptTag), r.numbers()...)})
	}
}

func receiptOf(parts []abi.Part) (r receipt) {
	for _, p := range parts {
		if rest, ok := bytes.CutPrefix(p.Opaque, []byte(receiptTag)); ok {
			(&wire.Reader{Rest: rest}).Numbers(r.numbers()...)
		}
	}
	return r
}

// thoughtsOf returns a reply's thinking blocks, or none unless the server will
// take them all after this prefix. The host drops a thought that holds a secret.
func thoughtsOf(parts []abi.Part, prefix int64) (blocks []string) {
	r := receiptOf(parts)
	if r.prefix != prefix {
		return nil
	}
	endsInThought := false // which the API refuses
	for _, p := range parts {
		if isThought(p) {
			blocks, endsInThought = append(blocks, rebuild(p.Opaque)), true
		} else if history.Speaks(p) {
			endsInThought = false
		}
	}
	if endsInThought || int64(len(blocks)) != r.thoughts || slices.ContainsFunc(blocks, func(b string) bool { return !gjson.Valid(b) }) {
		return nil
	}
	return blocks
}

// lastFreshStart finds the last reply that was made with all thinking withheld.
// The thoughts before it have been refused once, and would be again.
func lastFreshStart(messages []abi.Message) int {
	for i, m := range slices.Backward(messages) {
		if receiptOf(m.Parts).replay == withheld {
			return i
		}
	}
	return 0
}

// refusesThinking goes by the error's text, since it has no code of its own.
func refusesThinking(message string) bool {
	return strings.Contains(message, "`thinking` block") || strings.Contains(message, "`redacted_thinking` block")
}
