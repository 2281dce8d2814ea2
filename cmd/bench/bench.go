package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// A bench is one invocation: what was asked, and what has been measured.
type bench struct {
	options
	scratch string
	results results
}

// A row is one experiment, which can be run alone.
type row struct {
	name   string
	trials func(*bench) []trial
	once   bool // it is not about time, so repeats would tell little
}

func allRows() []row {
	return []row{
		{name: "peers", trials: (*bench).peerTrials},
		{name: "cluster", trials: (*bench).clusterTrials},
		{name: "start", trials: (*bench).startTrials},
		{name: "streams", trials: (*bench).streamTrials, once: true},
		{name: "steps", trials: (*bench).stepTrials, once: true},
		{name: "scale", trials: (*bench).scaleTrials},
	}
}

// A trial measures one subject once, on an empty rig. It fails if any answer is wrong.
type trial struct {
	subject string
	measure measurement
}

type measurement func(context.Context, *rig) ([]sample, error)

// measure saves after each row, so that an interruption does not cost the rows before it.
func (b *bench) measure(ctx context.Context) error {
	b.results.Setting = b.describeSetting(ctx)
	// This fills the cache of compiled plugins, which all later hosts share.
	if err := b.withRig(func(r *rig) error { return r.startAndStop(ctx, hostOptions{dir: r.dir}) }); err != nil {
		return err
	}
	for _, row := range b.rows {
		began := time.Now()
		b.interleave(ctx, row)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		log.Printf("the row %s took %s", row.name, time.Since(began).Round(time.Second))
		b.results.Targets = b.judge()
		if err := b.results.save(b.out); err != nil {
			return err
		}
	}
	fmt.Print(b.results.markdown())
	switch {
	case len(b.results.Failures) > 0:
		return errors.New("some subjects failed, and have no figures; -only can leave them out")
	case len(b.results.Figures) == 0:
		return errors.New("-only matches no subject of these rows")
	}
	return nil
}

// interleave takes the subjects in turn, so that a slow minute falls on all alike.
// One that fails loses its figures, and the others go on.
func (b *bench) interleave(ctx context.Context, row row) {
	trials := slices.DeleteFunc(row.trials(b), func(t trial) bool { return !b.only.MatchString(t.subject) })
	repeats := b.repeats
	if row.once {
		repeats = 1
	}
	failed := map[string]bool{}
	for range repeats {
		for _, t := range trials {
			if failed[t.subject] || ctx.Err() != nil {
				continue
			}
			err := b.withRig(func(r *rig) error {
				samples, err := t.measure(ctx, r)
				if err == nil {
					b.results.add(row.name, t.subject, samples...)
				}
				return err
			})
			if err != nil {
				failed[t.subject] = true
				b.results.fail(t.subject, err)
			}
		}
	}
}
