package toolserver

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
)

func dieWithHost(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// findStrays returns the processes outside a group that descend from the child
// or from a member of the group.
func findStrays(child, group int) (strays []*os.Process) {
	entries, _ := os.ReadDir("/proc") // without it, the group is all that is known
	outsiders := map[int][]int{}      // by parent
	var family []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent, itsGroup int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &itsGroup); err != nil {
			continue // it has just ended
		}
		if itsGroup == group || pid == child {
			family = append(family, pid)
		} else {
			outsiders[parent] = append(outsiders[parent], pid)
		}
	}
	for i := 0; i < len(family); i++ {
		for _, pid := range outsiders[family[i]] {
			family = append(family, pid)
			if p, err := os.FindProcess(pid); err == nil {
				strays = append(strays, p)
			}
		}
	}
	return strays
}
