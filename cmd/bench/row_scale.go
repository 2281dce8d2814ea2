package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	loadedMemory = "Peak RSS under load, MiB"
	ledgerSize   = "On disk, MiB"

	// fillSeries is fixed, so that the runs of a ledger that was kept can be replayed.
	fillSeries = "fill"
)

// A filledLedger is measured in a copy, since to measure it adds runs.
type filledLedger struct {
	runs           int64
	original, copy string
	added          int64 // to the copy
}

func finishedRuns(n int) string { return number(float64(n)) + " finished runs" }

// scaleTrials compare a host that has a long history with one that has a tenth of it.
func (b *bench) scaleTrials() (trials []trial) {
	var ledgers []*filledLedger
	for _, runs := range []int{b.finished / 10, b.finished} {
		name := strconv.Itoa(runs)
		l := &filledLedger{
			runs:     int64(runs),
			original: filepath.Join(cmp.Or(b.ledgers, b.scratch), name),
			copy:     filepath.Join(b.scratch, name+"-copy"),
		}
		ledgers = append(ledgers, l)
		trials = append(trials, trial{finishedRuns(runs), func(ctx context.Context, r *rig) ([]sample, error) {
			// Both are filled first, so that minutes do not part the timings that are compared.
			for _, l := range ledgers {
				if err := l.fill(ctx, r); err != nil {
					return nil, err
				}
			}
			return l.measure(ctx, r)
		}})
	}
	return trials
}

func (l *filledLedger) measure(ctx context.Context, r *rig) ([]sample, error) {
	if err := l.refreshCopy(ctx); err != nil {
		return nil, err
	}
	syscall.Sync()
	h, samples, err := r.timeStart(ctx, l.copy)
	if err != nil {
		return nil, err
	}
	d := newDriver(spread(h))
	if err := d.warmUp(ctx, r.duration/3); err != nil {
		return nil, err
	}
	many, err := d.drive(ctx, load{callers: manyCallers, duration: r.duration})
	if err != nil {
		return nil, err
	}
	l.added += d.done
	_, peak, memoryErr := h.memory()
	size, sizeErr := diskBytes(l.original)
	// Replays show that the old runs are really there.
	old := driver{engine: spread(h), series: fillSeries, done: l.runs}
	_, replayErr := old.drive(ctx, load{callers: manyCallers, jobs: min(1000, l.runs), replay: true})
	samples = append(samples, sample{runsPerSecond, many.perSecond()}, sample{loadedMemory, peak}, sample{ledgerSize, float64(size) / mebibyte})
	return samples, errors.Join(memoryErr, sizeErr, replayErr)
}

// fill sends the runs through a real host, unless that has been done. Only a whole fill gets the name.
func (l *filledLedger) fill(ctx context.Context, r *rig) error {
	if _, err := os.Stat(l.original); err == nil {
		return nil
	}
	partial := l.original + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	h, err := r.startHost(ctx, hostOptions{dir: partial})
	if err != nil {
		return err
	}
	const batch = 50_000
	for d := (driver{engine: spread(h), series: fillSeries}); d.done < l.runs; {
		took, err := d.drive(ctx, load{callers: 4 * manyCallers, jobs: min(batch, l.runs-d.done)})
		if err != nil {
			return err
		}
		log.Printf("filled %d of %d, at %.0f runs/s", d.done, l.runs, took.perSecond())
	}
	h.stop()
	return os.Rename(partial, l.original)
}

// refreshCopy makes the copy, and makes it again once it has grown by a tenth.
func (l *filledLedger) refreshCopy(ctx context.Context) error {
	if l.added > 0 && l.added < l.runs/10 {
		return nil
	}
	l.added = 0
	if err := os.RemoveAll(l.copy); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "cp", "-a", "--", l.original, l.copy).CombinedOutput(); err != nil {
		return fmt.Errorf("cp: %w: %s", err, out)
	}
	return nil
}
