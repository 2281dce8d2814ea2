package anthropic

import (
	"encoding/binary"

	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// state is what the provider remembers between steps. It does not grow with the
// reply. All but a withheld replay is about the current attempt.
type state struct {
	attempt retry.Attempt
	aliases history.Aliases
	replay  replay
	prefix  int64 // the fingerprint of the request

	began    int64 // 1 once an event of a message has come
	started  int64 // blocks
	thoughts int64 // thinking blocks that have stopped
	open     []block
	ending   ending

	inputTokens, cacheWriteTokens, cacheReadTokens, outputTokens int64
}

// A replay is what a request did about the thinking in the history.
type replay int64

const (
	nothingReplayed replay = iota
	replayed
	withheld // since the server refused it
)

// An ending is what the stop reason meant.
type ending int64

const (
	notEnded ending = iota
	complete
	truncated
)

// A block is a content block that has started and not stopped.
type block struct {
	index int64
	kind  blockKind
	field int64 // of a thinking block: the mark of the field that was last added to
}

type blockKind int64

const (
	otherBlock blockKind = iota
	textBlock
	toolBlock
	thinkingBlock
)

func (s *state) numbers() []*int64 {
	return []*int64{
		(*int64)(&s.replay), &s.prefix, &s.began, &s.started, &s.thoughts, (*int64)(&s.ending),
		&s.inputTokens, &s.cacheWriteTokens, &s.cacheReadTokens, &s.outputTokens,
	}
}

func (s *state) encode() []byte {
	b := wire.AppendNumbers(s.attempt.Append(make([]byte, 0, 48)), s.numbers()...)
	b = binary.AppendVarint(b, int64(len(s.open)))
	for _, o := range s.open {
		b = wire.AppendNumbers(b, &o.index, (*int64)(&o.kind), &o.field)
	}
	return s.aliases.Append(b)
}

func (s *state) decode(b []byte) bool {
	if len(b) == 0 {
		return true
	}
	r := &wire.Reader{Rest: b}
	s.attempt.Read(r)
	r.Numbers(s.numbers()...)
	for n := r.Number(); n > 0 && !r.Bad; n-- {
		s.open = append(s.open, block{r.Number(), blockKind(r.Number()), r.Number()})
	}
	s.aliases = history.ReadAliases(r)
	return !r.Bad
}
