package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
)

func TestOutputIsRedacted(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		book, logger := newLogBook()
		p := provider(t, load(t, wasm, Options{Logger: logger}))
		const from = ` plugin="provider rogue (test.wasm)" tenant=a text=[masked]`
		for verb, wants := range map[string][]string{
			"log":   {`"plugin log"` + from},
			"print": {`"plugin stdout"` + from, `"plugin stderr"` + from},
			"panic": {"panic: [masked]", "goroutine"},
			"error": nil,
		} {
			_, err := do(t.Context(), p, "a", verb+" "+secret)
			log := book.take()
			for _, want := range wants {
				if !strings.Contains(log, want) {
					t.Errorf("%s: the log lacks %q:\n%s", verb, want, log)
				}
			}
			coded, _ := errors.AsType[*abi.Error](err)
			if all := fmt.Sprint(log, err, coded); strings.Contains(all, secret[:7]) {
				t.Errorf("%s: the secret got out:\n%s", verb, all)
			}
		}
	})
}

func TestOutputIsBoundedPerCall(t *testing.T) {
	book, logger := newLogBook()
	p := provider(t, load(t, build(t, directGuestPath), Options{Logger: logger, CallTimeout: time.Minute}))
	task := "flood 100 " + strings.Repeat("x", 2*maxRecordBytes)
	for range 2 {
		wantAnswer(t, p, "a", task, task)
		log := book.take()
		if len(log) > (maxLogCalls+2)*(maxRecordBytes+200) || strings.Count(log, `"plugin log"`) != maxLogCalls ||
			!strings.Contains(log, fmt.Sprint("dropped=", 100-maxLogCalls)) {
			t.Errorf("logged %d bytes, ending %q", len(log), log[len(log)-200:])
		}
	}
}

func TestNoCutSplitsASecret(t *testing.T) {
	s := open(t, Options{})
	// Masking shrinks a text, which can bring the far cut into view.
	s.opts.Redact = func(_, text string) string { return strings.ReplaceAll(text, secret, "") }
	for shift := range len(secret) {
		for _, text := range []string{
			strings.Repeat(".", maxRecordBytes-shift) + secret,
			strings.Repeat(".", shift) + strings.Repeat(secret, maxReadBytes/len(secret)+2),
		} {
			if got := s.clean(text, maxRecordBytes); strings.Contains(got, secret[:1]) {
				t.Fatalf("the text ends %q", got[max(0, len(got)-40):])
			}
		}
	}
}
