package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A Stream redacts a text that comes in chunks. It is not safe for concurrent
// use. After End or Abort it is ready for another text.
type Stream struct {
	r       *Redactor
	scanner scanner
	text    strings.Builder // the end of the text so far
	done    int             // text before this offset has been released or masked
}

// Stream starts a text.
func (r *Redactor) Stream() *Stream {
	s := &Stream{r: r}
	s.reset()
	return s
}

// Write adds a chunk, and returns all that can no longer be part of a secret.
// It never returns half of a UTF-8 character.
func (s *Stream) Write(chunk string) (string, int) {
	s.text.WriteString(chunk)
	text := s.text.String()
	settled := wholeCharacters(text[:s.scanner.scan(text, false)])
	out, n := s.release(settled)

	// Dropping no less than is kept makes the copies linear in all.
	if drop := settled - lookBehind; drop > max(len(text)/2, lookBehind) {
		s.text.Reset()
		s.text.WriteString(text[drop:])
		s.scanner.shift(drop)
		s.done -= drop
	}
	return out, n
}

// End returns the rest of a complete text. Together with what Write returned,
// that is what [Redactor.Text] gives for the whole.
func (s *Stream) End() (string, int) {
	defer s.reset()
	return s.release(s.scanner.scan(s.text.String(), true))
}

// Abort returns the rest of a text that was cut short. Where End would release
// a substantial start of a secret, Abort masks it.
func (s *Stream) Abort() (string, int) {
	defer s.reset()
	text := s.text.String()
	s.scanner.cut(text)
	s.scanner.scan(text, true)
	// Reading an unfinished escape as plain text may have led further into a secret.
	s.scanner.cut(text)
	return s.release(wholeCharacters(text))
}

func (s *Stream) reset() {
	s.scanner.reset(s.r.known, s.r.shapes)
	s.text.Reset()
	s.done = 0
}

// release returns the text from done to settled. A mask goes out as soon as its
// start is settled; a later span that overlaps it only moves done.
func (s *Stream) release(settled int) (string, int) {
	text, found := s.text.String(), s.scanner.found
	sortSpans(found)
	var out []byte
	used, masks := 0, 0
	for ; used < len(found) && found[used].start < settled; used++ {
		sp := found[used]
		if sp.start >= s.done {
			out = append(append(out, text[s.done:sp.start]...), Mask...)
			masks++
		}
		s.done = max(s.done, sp.end)
	}
	s.scanner.found = slices.Delete(found, 0, used)

	rest := text[s.done:max(s.done, settled)]
	s.done += len(rest)
	return string(out) + rest, masks
}

// wholeCharacters returns the length of s without an unfinished last character.
func wholeCharacters(s string) int {
	for i := len(s) - 1; i >= max(0, len(s)-utf8.UTFMax+1); i-- {
		if !utf8.FullRuneInString(s[i:]) {
			return i
		}
	}
	return len(s)
}
