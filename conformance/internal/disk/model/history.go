package model

import "slices"

// NamesKey is the key under which Written lists names.
const NamesKey = "(file names)"

// seamReach is how far to each side of a write's edge the file is recorded.
const seamReach = 1024

// history is every byte that was written to one file.
type history struct {
	pieces [][]byte
	ends   map[int64]int // the piece that a write at this offset continues
}

// record notes a write that has just been made to live, and returns how many
// bytes that took. A write that starts where another ended extends its piece.
// Where it meets older bytes in any other way, the seam is a piece of its own.
func (h *history) record(live *content, data []byte, off int64) int64 {
	if h.ends == nil {
		h.ends = map[int64]int{}
	}
	cost, end := len(data), off+int64(len(data))
	seam := func(at int64) {
		if 0 < at && at < live.size {
			piece := live.slice(at-seamReach, at+seamReach)
			h.pieces = append(h.pieces, piece)
			cost += len(piece)
		}
	}
	i, continues := h.ends[off]
	if !continues {
		seam(off)
		i = len(h.pieces)
		h.pieces = append(h.pieces, nil)
	}
	h.pieces[i] = append(h.pieces[i], data...)
	delete(h.ends, off)
	h.ends[end] = i
	seam(end)
	return int64(cost)
}

// Written returns every byte ever written, by the last path of its file, and
// under NamesKey every path and link target. A byte may be in several pieces.
// The pieces must not be modified.
func (fs *FS) Written() map[string][][]byte {
	written := map[string][][]byte{}
	for _, n := range fs.nodes {
		for _, piece := range n.history.pieces {
			written[n.Path()] = append(written[n.Path()], slices.Clip(piece))
		}
	}
	for _, name := range sortedKeys(fs.names) {
		written[NamesKey] = append(written[NamesKey], []byte(name))
	}
	return written
}
