package egress

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tmaxmax/go-sse"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
)

// cut frames a complete body, and shows each frame as "event|data".
func cut(framing abi.Framing, limit int64, reads ...string) (shown []string, err error) {
	f := newFramer(framing, limit)
	var all []abi.Frame
	for _, read := range reads {
		buf := []byte(read)
		frames, err := f.write(buf)
		if err != nil {
			return nil, err
		}
		clear(buf) // as the next read would
		all = append(all, frames...)
	}
	for _, frame := range append(all, f.end()...) {
		shown = append(shown, frame.Event+"|"+string(frame.Data))
	}
	return shown, nil
}

func TestFramingAtEverySplit(t *testing.T) {
	for name, tc := range map[string]struct {
		framing abi.Framing
		body    string
		want    []string
	}{
		"line endings":       {abi.FrameSSE, "data: a\r\rdata: b\r\ndata: c\r\n\r\ndata: d\n\n", []string{"|a", "|b\nc", "|d"}},
		"byte order mark":    {abi.FrameSSE, "\uFEFFdata: a\n\n\uFEFFdata: b\n\n", []string{"|a"}},
		"comments":           {abi.FrameSSE, ": hi\n\n:\ndata: a\n: data: b\n\n", []string{"|a"}},
		"only comments":      {abi.FrameSSE, ": hi\n\n", nil},
		"spaces":             {abi.FrameSSE, "data:a\n\ndata:  b \n\ndata : c\n\n", []string{"|a", "| b "}},
		"empty data":         {abi.FrameSSE, "data\n\ndata:\ndata:\n\n", []string{"|", "|\n"}},
		"event types":        {abi.FrameSSE, "event: x\ndata: a\n\nevent: y\n\nid: 1\nretry: 5\nnew: 1\ndata: b\n\n", []string{"x|a", "|b"}},
		"no last blank line": {abi.FrameSSE, "data: a\n\ndata: b\n", []string{"|a", "|b"}},
		"no last line end":   {abi.FrameSSE, "data: a\n\ndata: b", []string{"|a", "|b"}},
		"error line":         {abi.FrameSSE, "error: {}\n\n", []string{"error|{}"}},
		"plain JSON":         {abi.FrameSSE, "\uFEFF \n{\n\"data\": 1,\n\n\"error\": 2}\n", []string{"|{\n\"data\": 1,\n\"error\": 2}"}},
		"noise, then events": {abi.FrameSSE, "hello\ndata: a\n\nbye\n", []string{"|a"}},
		"lines":              {abi.FrameLines, "a\r\n\nb\nc", []string{"|a", "|", "|b", "|c"}},
		"whole":              {abi.FrameWhole, "a\r\n\nb", []string{"|a\r\n\nb"}},
		"default":            {"", "", []string{"|"}},
	} {
		t.Run(name, func(t *testing.T) {
			splits := [][]string{strings.Split(tc.body, "")}
			for i := range len(tc.body) + 1 {
				splits = append(splits, []string{tc.body[:i], tc.body[i:]})
			}
			for _, reads := range splits {
				got, err := cut(tc.framing, 100, reads...)
				if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
					t.Fatalf("%q: %v\n%s", reads, err, diff)
				}
			}
		})
	}
}

func TestRawFramesAreTheReads(t *testing.T) {
	if got, _ := cut(abi.FrameRaw, 1, "a\n", "", "b"); !cmp.Equal(got, []string{"|a\n", "|b"}) {
		t.Errorf("got %q", got)
	}
}

func TestFramesAreBounded(t *testing.T) {
	for _, tc := range []struct {
		framing abi.Framing
		unit    string
		over    bool
	}{
		{abi.FrameWhole, "x\n", true},
		{abi.FrameLines, "x", true},
		{abi.FrameSSE, "x", true},
		{abi.FrameSSE, "x\n", true},
		{abi.FrameSSE, "data:\n", true},
		{abi.FrameLines, "x\n", false},
		{abi.FrameSSE, "data: x\n\n", false},
		{abi.FrameSSE, ": comment\n", false},
	} {
		body := strings.Repeat(tc.unit, 200)
		for _, reads := range [][]string{{body}, strings.Split(body, "")} {
			if _, err := cut(tc.framing, 100, reads...); errors.Is(err, ErrTooLarge) != tc.over {
				t.Errorf("%s of %q in %d reads: %v", tc.framing, tc.unit, len(reads), err)
			}
		}
	}
}

func TestSSEAgreesWithAnotherParser(t *testing.T) {
	field := rapid.SampledFrom([]string{"data:a", "data: b", "data:  é: ", "event: x", "event:", ": note", "id: 1", "other: 1"})
	rapid.Check(t, func(t *rapid.T) {
		eol := rapid.SampledFrom([]string{"\n", "\r", "\r\n"}).Draw(t, "eol")
		var body strings.Builder
		for _, event := range rapid.SliceOf(rapid.SliceOf(field)).Draw(t, "events") {
			body.WriteString(strings.Join(append(event, "data: z", "", ""), eol))
		}
		text := body.String()
		var want []string
		for event, err := range sse.Read(strings.NewReader(text), nil) {
			if err != nil {
				t.Fatal(err)
			}
			want = append(want, event.Type+"|"+event.Data)
		}
		at := rapid.IntRange(0, len(text)).Draw(t, "split")
		if got, err := cut(abi.FrameSSE, 1<<20, text[:at], text[at:]); err != nil || !cmp.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
