package main

import "testing"

func TestHeadroomIsGosUntilTheHeapIsLarge(t *testing.T) {
	for used, want := range map[uint64]int{0: 100, 96 << 20: 100, 384 << 20: 25, 64 << 30: 10} {
		equal(t, "the percentage", headroomPercent(used), want)
	}
}
