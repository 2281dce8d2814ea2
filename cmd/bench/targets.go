package main

import (
	"fmt"
	"math"
)

// same is how much more a figure may be, and still count as no more: repeats differ by as much.
const same = 1.1

// A verdict compares a median with another, or with a fixed bound.
type verdict struct {
	Measure string  `json:"measure"`
	Figure  float64 `json:"figure"`
	Against string  `json:"against"`
	Base    float64 `json:"base"`
	Ratio   float64 `json:"ratio"`
	Target  string  `json:"target"`
	Reached bool    `json:"reached"`
}

// A goal is what the ratio must be.
type goal struct {
	text    string
	reached func(ratio float64) bool
}

func atLeast(bound float64) goal {
	return goal{fmt.Sprintf("at least %g", bound), func(ratio float64) bool { return ratio >= bound }}
}

func atMost(bound float64) goal {
	return goal{fmt.Sprintf("at most %g", bound), func(ratio float64) bool { return ratio <= bound }}
}

// judge gives a verdict on each target whose figures were all measured.
// A subject's name has its size, so a small trial passes for no more than it is.
func (b *bench) judge() (verdicts []verdict) {
	get := func(subject, measure string) float64 {
		if f := b.results.find(subject, measure); f != nil {
			return f.Median
		}
		return math.NaN()
	}
	add := func(subject, measure, against string, base float64, g goal) {
		value := get(subject, measure)
		if ratio := value / base; !math.IsNaN(ratio) && base > 0 {
			verdicts = append(verdicts, verdict{subject + ": " + measure, value, against, base, ratio, g.text, g.reached(ratio)})
		}
	}
	compare := func(subject, measure, other string, g goal) { add(subject, measure, other, get(other, measure), g) }
	under := goal{"under 1", func(ratio float64) bool { return ratio < 1 }}

	// With a peer missing this is NaN, since nobody knows which is the best.
	best := max(get(restateOnOne, runsPerSecond), get(dbosOnSQLite, runsPerSecond), get(dbosOnPostgres, runsPerSecond))
	add(holdfastOnSQLite, runsPerSecond, "The best peer", best, atLeast(4))
	compare(holdfastOnSQLite, medianLatency, dbosOnSQLite, atMost(1))
	compare(holdfastOnPostgres, runsPerSecond, dbosOnPostgres, atLeast(3))
	compare(holdfastOnSQLite, replaysPerSecond, restateOnOne, atLeast(1.5))

	add(streamsAtOnce(b.streams), peakMemory, "The bound", 1024, under)
	add(streamsFollowed(b.streams), peakMemory, "The bound", 1024, under)
	add(warmCache, startTime, "The bound", 500, under)
	add(warmCache, idleMemory, "The bound", 100, under)

	large, small := finishedRuns(b.finished), finishedRuns(b.finished/10)
	compare(large, startTime, small, atMost(same))
	compare(large, idleMemory, small, atMost(same))
	compare(large, loadedMemory, small, atMost(same))
	compare(large, runsPerSecond, small, atLeast(0.75))

	compare(toolSteps(b.steps), bytesPerStep, toolSteps(b.steps/10), atMost(same))
	return verdicts
}
