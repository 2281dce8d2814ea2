package setup

import "time"

// Cluster is the settings of copies that share one store.
type Cluster struct {
	// TakeoverSeconds is how soon the runs of a copy that is lost must go on.
	TakeoverSeconds float64 `json:"takeover_seconds"`
}

// noHurry outlasts a scenario. A server that takes its lease from it loses no
// copy to a busy machine, and cannot pass off a lease's end as a handover.
const noHurry = 10 * time.Minute

// WithCluster returns the set-up with what the profile "cluster" adds. The
// takeover time is given only to a scenario in which a copy is lost.
func (s Setup) WithCluster(takeover time.Duration, copyIsLost bool) Setup {
	if !copyIsLost {
		takeover = max(takeover, noHurry)
	}
	s.Cluster = &Cluster{TakeoverSeconds: takeover.Seconds()}
	return s
}
