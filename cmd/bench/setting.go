package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// describeSetting names the machine and the versions, as far as they can be read.
func (b *bench) describeSetting(ctx context.Context) []string {
	machine := fmt.Sprintf("%d cores", runtime.NumCPU())
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := proc.CPUInfo(); len(cpus) > 0 {
			machine += " of " + cpus[0].ModelName
		}
	}
	setting := []string{machine, runtime.Version(), fmt.Sprintf("-repeats %d -duration %s", b.repeats, b.duration)}
	var disk unix.Statfs_t
	if unix.Statfs(b.scratch, &disk) == nil && disk.Type == unix.TMPFS_MAGIC {
		setting = append(setting, "**TMPDIR is in memory, so nothing was synced to a disk**")
	}
	programs := []string{b.holdfast, filepath.Join(b.postgres, "postgres")}
	if checkIsolated() == nil {
		programs = append(programs, b.restate)
	}
	for _, program := range programs {
		if version, err := exec.CommandContext(ctx, program, "--version").Output(); err == nil {
			setting = append(setting, strings.TrimSpace(string(version)))
		}
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.Contains(module.Path, "dbos-inc") || strings.Contains(module.Path, "restatedev") {
				setting = append(setting, module.Path+" "+module.Version)
			}
		}
	}
	return setting
}
