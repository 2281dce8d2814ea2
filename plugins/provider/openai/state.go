package openai

import "encoding/binary"

// state is what the provider remembers between steps. It does not grow with the
// reply's text. All but retries is about the current attempt.
type state struct {
	retries int64
	aliases aliases

	status      int64
	retryAfter  int64 // milliseconds; 0 if the server named no time
	shouldRetry int64 // the server's advice: +1, -1, or 0 for none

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
	return []*int64{&s.retries, &s.status, &s.retryAfter, &s.shouldRetry, &s.chunks, (*int64)(&s.ending), &s.inputTokens, &s.outputTokens}
}

func (s *state) encode() []byte {
	b := make([]byte, 0, 32)
	for _, n := range s.numbers() {
		b = binary.AppendVarint(b, *n)
	}
	b = appendString(appendString(appendString(b, s.textHalf), s.argumentsHalf), s.stray)
	b = binary.AppendVarint(b, int64(len(s.calls)))
	for _, c := range s.calls {
		b = binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(b, c.index), c.id), c.named)
	}
	for _, a := range s.aliases {
		b = appendString(appendString(b, a.tool), a.function)
	}
	return b
}

func (s *state) decode(b []byte) bool {
	if len(b) == 0 {
		return true
	}
	r := reader{rest: b}
	for _, n := range s.numbers() {
		*n = r.number()
	}
	s.textHalf, s.argumentsHalf, s.stray = r.string(), r.string(), r.string()
	for n := r.number(); n > 0 && !r.bad; n-- {
		s.calls = append(s.calls, callSlot{r.number(), r.number(), r.number()})
	}
	for r.more() {
		s.aliases = append(s.aliases, alias{r.string(), r.string()})
	}
	return !r.bad
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendVarint(b, int64(len(s))), s...)
}

// A reader reads varints and counted strings. Its failure is sticky.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) more() bool { return len(r.rest) > 0 && !r.bad }

func (r *reader) number() int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 {
		r.bad = true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) string() string { return string(r.take(r.number())) }

func (r *reader) take(n int64) (b []byte) {
	if n < 0 || n > int64(len(r.rest)) {
		r.bad = true
		return nil
	}
	b, r.rest = r.rest[:n], r.rest[n:]
	return b
}
