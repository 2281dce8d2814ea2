package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/prometheus/procfs"
)

const mebibyte = 1 << 20

// memory returns the resident set in MiB: now, and at its largest.
func (p *process) memory() (now, peak float64, err error) {
	proc, err := procfs.NewProc(p.pid())
	if err != nil {
		return 0, 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmRSS) / mebibyte, float64(status.VmHWM) / mebibyte, err
}

// cpuSeconds returns the CPU time so far of this process and of the rig's, by the measure that it counts under.
func (r *rig) cpuSeconds() (map[string]float64, error) {
	const ticksPerSecond = 100
	procs, err := procfs.AllProcs()
	seconds := map[string]float64{}
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil {
			continue // It has ended.
		}
		if stat.PID == os.Getpid() {
			seconds[callersCPU] = stat.CPUTime()
		}
		for _, p := range r.processes {
			// PostgreSQL works in its children, living and dead.
			if stat.PID == p.pid() || stat.PPID == p.pid() {
				seconds[p.account] += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
			}
		}
	}
	return seconds, err
}

// diskBytes is the size of all the files under dir.
func diskBytes(dir string) (total int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return err
	})
	return total, err
}
