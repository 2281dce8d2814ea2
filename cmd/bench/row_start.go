package main

import (
	"context"
	"time"
)

const (
	warmCache = "Start with a warm cache"

	readyTime  = "Ready, ms"
	startTime  = "First result, ms"
	idleMemory = "Idle RSS, MiB"
)

func (*bench) startTrials() []trial { return []trial{{warmCache, measureRestart}} }

func measureRestart(ctx context.Context, r *rig) ([]sample, error) {
	if err := r.startAndStop(ctx, hostOptions{dir: r.dir}); err != nil {
		return nil, err
	}
	_, samples, err := r.timeStart(ctx, r.dir)
	return samples, err
}

// timeStart counts on until a first run is done, so that work which a start puts off still counts.
func (r *rig) timeStart(ctx context.Context, dir string) (*host, []sample, error) {
	began := time.Now()
	h, err := r.startHost(ctx, hostOptions{dir: dir})
	if err != nil {
		return nil, nil, err
	}
	ready := time.Since(began)
	if err := h.endpoint().tryJob(ctx); err != nil {
		return nil, nil, err
	}
	first := time.Since(began)
	time.Sleep(r.duration / 3)
	resident, _, err := h.memory()
	return h, []sample{{readyTime, 1000 * ready.Seconds()}, {startTime, 1000 * first.Seconds()}, {idleMemory, resident}}, err
}
