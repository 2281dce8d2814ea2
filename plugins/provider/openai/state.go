package openai

import (
	"encoding/binary"

	"github.com/holdfast/holdfast/plugins/provider/internal/history"
	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// state is what the provider remembers between steps. It does not grow with the
// reply's text. It is all about the current attempt.
type state struct {
	attempt retry.Attempt
	aliases history.Aliases

	chunks                    int64
	ending                    ending
	inputTokens, outputTokens int64
	calls                     []callSlot
	// The first half of a surrogate pair that ended the last piece of text, and of arguments.
	textHalf, argumentsHalf string
	// The last chunk, if it had no choices and so may be an error in a form of the
	// server's own. It is kept whole, since the host cannot mask a secret that is cut.
	stray string
}

// An ending is what the finish reason meant.
type ending int64

const (
	notEnded ending = iota
	complete
	truncated
)

// A callSlot is a tool call in progress. Its position is its part's index.
type callSlot struct {
	index int64 // the server's, or -1
	id    int64 // a hash, or 0
	named int64 // 1 once the name has come
}

func (s *state) numbers() []*int64 {
	return []*int64{&s.chunks, (*int64)(&s.ending), &s.inputTokens, &s.outputTokens}
}

func (s *state) encode() []byte {
	b := wire.AppendNumbers(s.attempt.Append(make([]byte, 0, 32)), s.numbers()...)
	b = wire.AppendString(wire.AppendString(wire.AppendString(b, s.textHalf), s.argumentsHalf), s.stray)
	b = binary.AppendVarint(b, int64(len(s.calls)))
	for _, c := range s.calls {
		b = wire.AppendNumbers(b, &c.index, &c.id, &c.named)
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
	s.textHalf, s.argumentsHalf, s.stray = r.Text(), r.Text(), r.Text()
	for n := r.Number(); n > 0 && !r.Bad; n-- {
		s.calls = append(s.calls, callSlot{r.Number(), r.Number(), r.Number()})
	}
	s.aliases = history.ReadAliases(r)
	return !r.Bad
}
