package egress

import (
	"bytes"

	"github.com/holdfast/holdfast/abi"
)

// An sseFramer reads server-sent events as the HTML standard does, but keeps
// three things that the standard throws away and model servers rely on:
//
//   - a last event with no blank line after it, if the body is complete;
//   - an "error:" line, which becomes the data of an event named "error";
//   - a body with no events at all, such as plain JSON, which becomes one frame.
//
// The parsers to be had drop all three, which is why this one exists.
type sseFramer struct {
	lines lineSplitter

	event     string
	data      []byte // each line with an LF after it
	hasEvents bool
	other     []byte // the lines that are not SSE, until an event shows
	frames    []abi.Frame
	tooLarge  bool
}

func (f *sseFramer) write(p []byte) ([]abi.Frame, error) {
	err := f.lines.split(p, f.line)
	if f.tooLarge {
		err = ErrTooLarge
	}
	frames := f.frames
	f.frames = nil
	return frames, err
}

func (f *sseFramer) end() []abi.Frame {
	f.line(f.lines.finish(nil))
	f.dispatch()
	if body := bytes.TrimSpace(f.other); len(body) > 0 {
		return []abi.Frame{{Data: body}}
	}
	return f.frames
}

func (f *sseFramer) line(line []byte) {
	if f.tooLarge {
		return
	}
	if len(line) == 0 {
		f.dispatch()
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "", "id", "retry": // a comment, or of use only in reconnecting
	case "event":
		f.event = string(value)
	case "error":
		f.event = "error"
		fallthrough
	case "data":
		f.data = append(append(f.data, value...), '\n')
		f.hasEvents, f.other = true, nil
	default:
		if !f.hasEvents {
			f.other = append(append(f.other, line...), '\n')
		}
	}
	f.tooLarge = int64(len(f.data)+len(f.other))-1 > f.lines.max
}

func (f *sseFramer) dispatch() {
	if len(f.data) > 0 {
		f.frames = append(f.frames, abi.Frame{Event: f.event, Data: f.data[:len(f.data)-1]})
	}
	f.event, f.data = "", nil
}
