package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets a heap double between collections. Most of a large heap here is
// waiting connections, which make little garbage, so the doubling would buy nothing.
const (
	headroomBytes      = 96 << 20
	minHeadroomPercent = 10
)

// tendMemory gives back what the start has used, and from then on bounds the
// collector's headroom, unless the operator has set that.
func tendMemory() {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
}

// paceCollector runs again after each collection.
func paceCollector(struct{}) {
	used := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(used)
	debug.SetGCPercent(headroomPercent(used[0].Value.Uint64() + used[1].Value.Uint64()))
	runtime.AddCleanup(new([32]byte), paceCollector, struct{}{})
}

func headroomPercent(used uint64) int {
	return int(max(minHeadroomPercent, 100*headroomBytes/max(used, headroomBytes)))
}
