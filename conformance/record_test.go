package conformance

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holdfast/holdfast/conformance/internal/steps"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

func TestAResultIsBounded(t *testing.T) {
	entries := make([]timeline.Entry, 10_000)
	entries[0].Text, entries[len(entries)-1].Text = "first", "last"
	var s Scenario
	record(&s, "a step", steps.Ending{Err: errors.New(strings.Repeat("€", 1<<20))}, entries)
	if len(s.Message) > maxMessage+40 || !utf8.ValidString(s.Message) || !strings.HasSuffix(s.Message, "more bytes)") {
		t.Errorf("the message has %d bytes", len(s.Message))
	}
	got := s.Timeline
	if len(got) != 401 || got[0].Text != "first" || got[400].Text != "last" || got[firstEntries].Text != "… (9600 entries left out)" {
		t.Errorf("the timeline has %d entries, with %q for the gap", len(got), got[firstEntries].Text)
	}
}
