package suite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/report"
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
func record(result *report.Scenario, step string, end steps.Ending, entries []timeline.Entry) {
	result.Status, result.Output, result.Timeline = steps.StatusOf(end.Err), end.Output, shorten(entries)
	result.FaultModes = end.FaultModes
	if end.Err == nil {
		return
	}
	result.Step, result.Message = step, end.Err.Error()
	if errors.Is(end.Err, target.ErrNoRestarts) {
		// One message for them all, which the report then gives once.
		result.Status, result.Message = report.Inconclusive, target.ErrNoRestarts.Error()
	}
	if extra := len(result.Message) - maxMessage; extra > 0 {
		result.Message = fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(result.Message[:maxMessage], ""), extra)
	}
}

// shorten leaves out the middle of a long timeline.
func shorten(entries []timeline.Entry) []timeline.Entry {
	extra := len(entries) - firstEntries - lastEntries
	if extra <= 1 {
		return entries
	}
	gap := timeline.Entry{Millis: entries[firstEntries].Millis, Kind: timeline.Step, Text: fmt.Sprintf("… (%d entries left out)", extra)}
	return slices.Concat(entries[:firstEntries], []timeline.Entry{gap}, entries[firstEntries+extra:])
}
