// Package stack spares a short-lived goroutine the cost of growing its stack.
package stack

import "runtime"

// Reserve gives a goroutine the 16 KiB that a step or a plugin call needs. Left
// to itself the stack doubles three times, and each time every frame on it is rewritten.
//
//go:noinline
func Reserve() {
	var room [9 << 10]byte
	runtime.KeepAlive(&room)
}
