package egress

import (
	"bytes"

	"github.com/holdfast/holdfast/abi"
)

// A framer cuts a body into frames, which own their bytes.
type framer interface {
	// write takes the next bytes and returns the frames that they complete.
	write(p []byte) ([]abi.Frame, error)
	// end returns what is left of a complete body. A broken one has no end.
	end() []abi.Frame
}

func newFramer(framing abi.Framing, maxFrame int64) framer {
	switch framing {
	case abi.FrameSSE:
		return &sseFramer{lines: lineSplitter{max: maxFrame}}
	case abi.FrameLines:
		return &lineFramer{lineSplitter{max: maxFrame}}
	case abi.FrameRaw:
		return rawFramer{}
	}
	return &wholeFramer{max: maxFrame}
}

type rawFramer struct{}

func (rawFramer) write(p []byte) ([]abi.Frame, error) {
	if len(p) == 0 {
		return nil, nil
	}
	return []abi.Frame{{Data: bytes.Clone(p)}}, nil
}

func (rawFramer) end() []abi.Frame { return nil }

type wholeFramer struct {
	max  int64
	body []byte
}

func (f *wholeFramer) write(p []byte) ([]abi.Frame, error) {
	if int64(len(f.body)+len(p)) > f.max {
		return nil, ErrTooLarge
	}
	f.body = append(f.body, p...)
	return nil, nil
}

func (f *wholeFramer) end() []abi.Frame { return []abi.Frame{{Data: f.body}} }

type lineFramer struct{ lines lineSplitter }

func (f *lineFramer) write(p []byte) (frames []abi.Frame, err error) {
	err = f.lines.split(p, func(line []byte) {
		frames = append(frames, abi.Frame{Data: bytes.Clone(line)})
	})
	return frames, err
}

func (f *lineFramer) end() []abi.Frame {
	if line := f.lines.finish(nil); len(line) > 0 {
		return []abi.Frame{{Data: line}}
	}
	return nil
}

// A lineSplitter finds lines that end in CR, LF or CRLF, and drops a byte order
// mark from the first. It looks at each byte once, however the reads fall.
type lineSplitter struct {
	max     int64
	partial []byte
	afterCR bool
	started bool
}

// split calls each for every line that p completes. The line is only lent.
func (s *lineSplitter) split(p []byte, each func(line []byte)) error {
	for len(p) > 0 {
		if s.afterCR {
			s.afterCR = false
			p = bytes.TrimPrefix(p, []byte("\n"))
			continue
		}
		n := bytes.IndexAny(p, "\r\n")
		if n < 0 {
			n = len(p)
		}
		if int64(len(s.partial)+n) > s.max {
			return ErrTooLarge
		}
		if n == len(p) {
			s.partial = append(s.partial, p...)
			break
		}
		each(s.finish(p[:n]))
		s.afterCR, p = p[n] == '\r', p[n+1:]
	}
	return nil
}

// finish returns the line in progress, given the rest of it.
func (s *lineSplitter) finish(rest []byte) []byte {
	line := rest
	if len(s.partial) > 0 {
		s.partial = append(s.partial, rest...)
		line, s.partial = s.partial, nil
	}
	if !s.started {
		line, s.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
	}
	return line
}
