package main

import (
	"context"
	"fmt"
	"syscall"
)

const (
	holdfastOnSQLite   = "Holdfast, SQLite"
	holdfastOnPostgres = "Holdfast, PostgreSQL"
	restateOnOne       = "Restate, one partition"
	dbosOnSQLite       = "DBOS, SQLite"
	dbosOnPostgres     = "DBOS, PostgreSQL"
	floor              = "HTTP echo, no disk"

	runsPerSecond    = "Runs/s, 64 callers"
	medianLatency    = "Median ms, one caller"
	replaysPerSecond = "Replays/s, 64 callers"
	tailLatency      = "99th percentile ms, 64 callers"

	callersCPU  = "CPU µs a run: callers' process"
	serverCPU   = "CPU µs a run: server"
	databaseCPU = "CPU µs a run: PostgreSQL"
)

// A starter starts an engine on empty storage.
type starter func(context.Context, *rig) (engine, error)

func (*bench) peerTrials() []trial {
	return []trial{
		{holdfastOnSQLite, timeEngine(startHoldfastOnSQLite)},
		{holdfastOnPostgres, timeEngine(holdfastsOnPostgres(1))},
		{restateOnOne, timeEngine(startRestate)},
		{dbosOnSQLite, timeEngine(startDBOSOnSQLite)},
		{dbosOnPostgres, timeEngine(startDBOSOnPostgres)},
		{floor, timeEngine(startFloor)},
	}
}

// clusterTrials put more and more hosts on one database, all on this machine.
func (*bench) clusterTrials() (trials []trial) {
	for hosts := 1; hosts <= 3; hosts++ {
		trials = append(trials, trial{fmt.Sprintf("Hosts on PostgreSQL: %d", hosts), timeEngine(holdfastsOnPostgres(hosts))})
	}
	return trials
}

func timeEngine(start starter) measurement {
	return func(ctx context.Context, r *rig) ([]sample, error) {
		e, err := start(ctx, r)
		if err != nil {
			return nil, err
		}
		syscall.Sync() // Nobody pays for what was written before.
		d := newDriver(e)
		if err := d.warmUp(ctx, r.duration/3); err != nil {
			return nil, err
		}
		alone, err := d.drive(ctx, load{callers: 1, duration: r.duration / 2})
		if err != nil {
			return nil, err
		}
		before, err := r.cpuSeconds()
		if err != nil {
			return nil, err
		}
		many, err := d.drive(ctx, load{callers: manyCallers, duration: r.duration})
		if err != nil {
			return nil, err
		}
		after, err := r.cpuSeconds()
		if err != nil {
			return nil, err
		}
		replays, err := d.drive(ctx, load{callers: manyCallers, duration: r.duration / 2, replay: true})
		if err != nil {
			return nil, err
		}
		samples := []sample{
			{runsPerSecond, many.perSecond()},
			{medianLatency, alone.milliseconds(50)},
			{replaysPerSecond, replays.perSecond()},
			{tailLatency, many.milliseconds(99)},
		}
		for _, part := range []string{callersCPU, serverCPU, databaseCPU} {
			if seconds, ok := after[part]; ok {
				samples = append(samples, sample{part, 1e6 * (seconds - before[part]) / float64(len(many.latencies))})
			}
		}
		return samples, nil
	}
}
