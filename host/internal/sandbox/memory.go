package sandbox

import (
	"fmt"

	"github.com/tetratelabs/wazero/experimental"
)

// A memoryBudget is shared by all of an instance's tables and linear memories.
// wazero's own limit is for each memory, and an Extism instance has two.
type memoryBudget struct {
	limit, used uint64
	// exceeded must stop the instance.
	exceeded func(error)
}

func (b *memoryBudget) Allocate(_, _ uint64) experimental.LinearMemory {
	return &linearMemory{budget: b}
}

type linearMemory struct {
	budget *memoryBudget
	bytes  []byte
}

// Reallocate only ever grows the memory.
func (m *linearMemory) Reallocate(size uint64) []byte {
	b := m.budget
	others := b.used - uint64(len(m.bytes))
	if others+size > b.limit {
		b.exceeded(fmt.Errorf("it needs more memory than limits.plugin_memory (%s)", byteSize(int64(b.limit))))
		return nil
	}
	b.used = others + size
	if size > uint64(cap(m.bytes)) {
		// The spare room keeps growth by small steps linear.
		m.bytes = append(make([]byte, 0, min(size+size/2, b.limit-others)), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes[:size:size]
}

// Free leaves the bytes to the collector: a guest may still be unwinding.
func (*linearMemory) Free() {}
