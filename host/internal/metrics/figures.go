package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/service"
)

// figures collects what the host's parts count for themselves.
func figures(s service.Stats) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		counter := func(name, help string, value int64) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, float64(value))
		}
		gauge := func(name, help string, value int64) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
		}

		counter("holdfast_runs_admitted_total", "Runs that were admitted, children too.", s.Runs.Admitted)
		ended := prometheus.NewDesc("holdfast_runs_ended_total", "Runs that have ended, children too.", []string{"state"}, nil)
		for state, n := range map[api.State]int64{api.Succeeded: s.Runs.Succeeded, api.Failed: s.Runs.Failed, api.Cancelled: s.Runs.Cancelled} {
			out <- prometheus.MustNewConstMetric(ended, prometheus.CounterValue, float64(n), string(state))
		}
		gauge("holdfast_runs_running", "Submitted runs that hold a slot.", int64(s.Runs.Running))
		gauge("holdfast_runs_queued", "Submitted runs that wait for a slot.", int64(s.Runs.Queued))
		gauge("holdfast_runs_unfinished", "Submitted runs that this host owns, in any state that is not final.", int64(s.Runs.Unfinished))
		counter("holdfast_model_calls_total", "Attempts at a model call.", s.Runs.ModelCalls)
		counter("holdfast_tool_calls_total", "Attempts at a tool call.", s.Runs.ToolCalls)
		counter("holdfast_tool_calls_lost_total", "Attempts at a tool call that got no result.", s.Runs.ToolCallsLost)

		gauge("holdfast_admissions_in_progress", "New runs on their way into the ledger.", s.Room.Admissions)
		gauge("holdfast_admissions_in_progress_bytes", "The text of those runs.", s.Room.Bytes)
		counter("holdfast_admissions_shed_total", "Submissions that were refused for want of admission room.", s.Room.Refused)

		gauge("holdfast_cluster_hosts", "The hosts that share the ledger, as this one last saw them.", s.Cluster.Hosts)
		counter("holdfast_cluster_evictions_total", "Silent hosts that this one has evicted.", s.Cluster.Evictions)
		counter("holdfast_cluster_lapses_total", "Times that this host has found itself evicted.", s.Cluster.Lapses)
		counter("holdfast_cluster_runs_taken_over_total", "Submitted runs that this host has had from others.", s.TakenOver)
		counter("holdfast_cluster_forwarded_requests_total", "Requests that this host has passed to a run's owner.", s.Cluster.Forwarded)

		var up int64
		if s.StorageWorks {
			up = 1
		}
		gauge("holdfast_storage_up", "1 while storage works, and 0 while writes are refused.", up)
	}
}
