package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

const (
	// denseRounds is how many writes or syncs are each given a round. Later strides grow.
	denseRounds = 24
	// lastTarget ends a sweep over work that seems to have no end.
	lastTarget = 1000
)

// errSweepOver ends the round in which the work was done before the fault could strike.
var errSweepOver = errors.New("the sweep is over")

// A sweep plays a scenario in rounds, with its fault at a later write or sync in each.
type sweep struct {
	op     string   // what the fault is aimed at; "" in a scenario that has none
	nth    int      // which of them, in this round
	struck []string // where it has struck so far
	played []played // the steps of the first round
}

// A played step can be played again.
type played struct {
	text string
	play func(context.Context) error
}

// sweepOn plays every later round.
func (w *World) sweepOn(ctx context.Context) error {
	s := &w.sweep
	if s.op == "" {
		return kitErrorf("no fault has been armed")
	}
	if len(s.struck) == 0 {
		return nil // there is no later one, and Close says so
	}
	for s.nth < lastTarget {
		s.nth += 1 + s.nth/denseRounds
		w.log.Clear()
		w.log.Add(timeline.Step, "the scenario held with the fault at: %s", strings.Join(s.struck, "; "))
		w.log.Add(timeline.Step, "round %d, on fresh storage", len(s.struck)+1)
		switch err := w.playRound(ctx); {
		case errors.Is(err, errSweepOver):
			w.log.Add(timeline.Step, "the sweep is over: the fault struck in %d rounds", len(s.struck))
			return nil
		case err != nil:
			return err
		}
	}
	return inconclusivef("the work went on past %s %d, so the sweep found no end", s.op, lastTarget)
}

func (w *World) playRound(ctx context.Context) error {
	if err := w.closeRound(); err != nil {
		return err
	}
	if err := w.target.Reset(); err != nil {
		return kitErrorf("make fresh storage: %w", err)
	}
	if err := w.openRound(ctx); err != nil {
		return err
	}
	for _, step := range w.sweep.played {
		w.log.Add(timeline.Step, "%s", step.text)
		if err := step.play(ctx); err != nil {
			return fmt.Errorf("with the fault at %s %d, in the step %q: %w", w.sweep.op, w.sweep.nth, step.text, err)
		}
	}
	return nil
}

// missed returns an error if the scenario has a fault that never struck.
func (s *sweep) missed() error {
	if s.op == "" || len(s.struck) > 0 {
		return nil
	}
	return inconclusivef("the server made no %s while it did the work, so the fault never struck", s.op)
}
