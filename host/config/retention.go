package config

import "time"

// minRetention leaves a client that lost an answer a day to come back for it.
const minRetention = Duration(24 * time.Hour)

// Retention says how long finished runs and idle threads are kept.
type Retention struct {
	// Runs is how long after its last event a run expires: 24 hours at least, or zero for never.
	Runs Duration `toml:"runs"`
	// IdleThreads is how long after its last use a thread is deleted, which lets its runs expire. It has the same bounds.
	IdleThreads Duration `toml:"idle_threads"`
}

func (v *validator) retention(k key, r Retention) {
	check := func(name string, period Duration) {
		if period != 0 && period < minRetention {
			v.add(k.with(name), `is %v, and must be "24h" or more: raise it, or remove it to keep them for good`, period)
		}
	}
	check("runs", r.Runs)
	check("idle_threads", r.IdleThreads)
}
