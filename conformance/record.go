package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/steps"
	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// What a result keeps, however much the target says or does.
const (
	maxMessage   = 8 << 10
	firstEntries = 50
	lastEntries  = 350
)

// record fills in the result of a scenario that ended at step.
func record(result *Scenario, step string, end steps.Ending, entries []timeline.Entry) {
	result.Status, result.Output, result.Timeline = Status(steps.StatusOf(end.Err)), end.Output, shorten(entries)
	result.FaultModes = end.FaultModes
	if end.Err == nil {
		return
	}
	result.Step, result.Message = step, end.Err.Error()
	if errors.Is(end.Err, target.ErrNoRestarts) {
		// One message for them all, which the report then gives once.
		result.Status, result.Message = Inconclusive, target.ErrNoRestarts.Error()
	}
	if extra := len(result.Message) - maxMessage; extra > 0 {
		result.Message = fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(result.Message[:maxMessage], ""), extra)
	}
}

// shorten leaves out the middle of a long timeline.
func shorten(entries []timeline.Entry) (kept []TimelineEntry) {
	if extra := len(entries) - firstEntries - lastEntries; extra > 1 {
		gap := timeline.Entry{Millis: entries[firstEntries].Millis, Kind: timeline.Step, Text: fmt.Sprintf("… (%d entries left out)", extra)}
		entries = slices.Concat(entries[:firstEntries], []timeline.Entry{gap}, entries[firstEntries+extra:])
	}
	for _, e := range entries {
		kept = append(kept, TimelineEntry{Millis: e.Millis, Kind: string(e.Kind), Text: e.Text})
	}
	return kept
}
