package redact

import (
	"strings"
	"unicode/utf8"
)

// substantial is how many bytes of a pattern a cut text may not end with.
const substantial = MinLength / 2

// maxThreads bounds the work on one byte. It takes a secret and a text that were
// made for each other to reach it, such as pluses and spaces against pluses.
const maxThreads = 32

// A secretFinder finds the patterns of a dictionary.
//
// Whether "%41" is one character or three depends on who wrote it, and a secret
// may hold either. So the finder follows every reading of the text at once, each
// with a thread in the automaton. Threads part at an escape, and join again as
// soon as one knows all that the other does.
type secretFinder struct {
	*dictionary
	pos       int // the next offset to read
	candidate int // the last offset that the filter let through
	threads   []thread

	// Memory for reuse.
	oldThreads []thread
	oldOrigins [][]int
}

// A thread is one reading of the text so far.
type thread struct {
	state state
	pos   int // the next offset to read, which is ahead of the finder's after an escape
	// origins ends with the offsets at which each byte of the state's text was spelled.
	origins []int
}

// origin returns the offset of the nth last byte that the thread read.
func (t *thread) origin(n int) int { return t.origins[len(t.origins)-n] }

func (f *secretFinder) reset(d *dictionary) {
	for _, t := range f.threads {
		f.recycle(t.origins)
	}
	f.dictionary, f.pos, f.candidate, f.threads = d, 0, -1, f.threads[:0]
}

func (f *secretFinder) scan(s string, final bool, found []span) ([]span, int) {
	if f.nearMask && !final {
		s = s[:partialAtEnd(s, Mask)]
	}
	d := decoder{text: s}
	for hit, wrap := -1, -1; f.pos < len(s); f.pos++ {
		if hit < f.pos {
			hit = f.filter.next(s, f.pos)
		}
		if wrap < f.pos {
			wrap = nextWrap(s, f.pos)
		}
		next := min(hit, wrap)
		if len(f.threads) == 0 {
			if f.pos = next; next == len(s) {
				break
			}
		}
		readings := d.readings(f.pos, make([]char, 0, 1+maxLayers))
		if d.short && !final {
			break
		}
		if next == f.pos {
			f.candidate = f.pos
		}
		found = f.read(s, readings, found)
		if len(f.threads) > maxThreads {
			found = appendSpan(found, f.giveUp())
		}
	}

	settled := f.pos
	if !final {
		for _, t := range f.threads {
			settled = min(settled, t.origin(f.depth(t.state)))
		}
	}
	return found, settled
}

// read moves the threads that are at pos past each of the readings there.
func (f *secretFinder) read(s string, readings []char, found []span) []span {
	threads := f.threads
	f.threads, f.oldThreads = f.oldThreads[:0], threads
	start := f.candidate == f.pos
	for _, t := range threads {
		if t.pos > f.pos {
			f.join(t)
			continue
		}
		// Any thread also tries all that a new one would.
		start = false
		found = f.fork(s, t, readings, found)
	}
	if start {
		found = f.fork(s, thread{pos: f.pos, origins: f.newOrigins()}, readings, found)
	}
	return found
}

// giveUp ends all threads, and returns what they have read, since any may be in a secret.
func (f *secretFinder) giveUp() span {
	read := span{f.pos, f.pos}
	for _, t := range f.threads {
		read = span{min(read.start, t.origin(f.depth(t.state))), max(read.end, t.pos)}
		f.recycle(t.origins)
	}
	f.threads = f.threads[:0]
	return read
}

// A move is where one reading takes a thread.
type move struct {
	state state
	pos   int
	added int // how many bytes the reading gave
}

// fork replaces t with a thread for each reading that may still lead to a secret.
func (f *secretFinder) fork(s string, t thread, readings []char, found []span) []span {
	moves := make([]move, 0, 2*(1+maxLayers))
	for _, c := range readings {
		m := move{state: t.state, pos: c.end}
		for _, b := range c.appendTo(make([]byte, 0, utf8.UTFMax)) {
			m.state = f.step(m.state, b)
			m.added++
			if f.nodes[m.state].match != root {
				found = f.report(s, t, m, found)
			}
		}
		if n := &f.nodes[m.state]; n.first == n.last {
			m.state = n.retry
		}
		moves = append(moves, m)
		// Tools wrap long base64 and hex, so pass over a line break well inside a pattern, or after a full line.
		if isLineBreak(c.value) && (f.depth(t.state) >= MinLength || t.state != root && endsWrapped(s[:f.pos])) {
			moves = append(moves, move{state: t.state, pos: c.end})
			f.candidate = f.pos
		}
	}

	// The deepest move takes over t's origins, so that only short ones are copied.
	for i := range moves {
		if f.depth(moves[i].state) > f.depth(moves[0].state) {
			moves[0], moves[i] = moves[i], moves[0]
		}
	}
	for _, m := range moves[1:] {
		kept := max(0, f.depth(m.state)-m.added)
		f.advance(append(f.newOrigins(), t.origins[len(t.origins)-kept:]...), m)
	}
	f.advance(t.origins, moves[0])
	return found
}

// report adds the longest match that ends with m and leaves the masks in s alone.
func (f *secretFinder) report(s string, t thread, m move, found []span) []span {
	if insideMask(s, m.pos) {
		return found
	}
	for match := f.nodes[m.state].match; match != root; match = f.nodes[match].shorter {
		if start := t.origin(f.depth(match) - m.added); !insideMask(s, start) && s[start:m.pos] != Mask {
			return appendSpan(found, span{start, m.pos})
		}
	}
	return found
}

// advance makes the thread that follows from a move, unless the filter has ruled it out.
func (f *secretFinder) advance(origins []int, m move) {
	for range m.added {
		origins = append(origins, f.pos)
	}
	depth := f.depth(m.state)
	if len(origins) > 2*depth+MinLength {
		origins = append(origins[:0], origins[len(origins)-depth:]...)
	}
	t := thread{m.state, m.pos, origins}
	if depth == 0 || t.origin(depth) > f.candidate {
		f.recycle(origins)
		return
	}
	f.join(t)
}

// join adds t to the threads. A thread that absorbs another takes the earlier of their origins.
func (f *secretFinder) join(t thread) {
	kept := f.threads[:0]
	for _, other := range f.threads {
		long, short := t, other
		if f.depth(long.state) < f.depth(short.state) {
			long, short = short, long
		}
		if !f.absorbs(long, short) {
			kept = append(kept, other)
			continue
		}
		for n := f.depth(short.state); n > 0; n-- {
			long.origins[len(long.origins)-n] = min(long.origin(n), short.origin(n))
		}
		f.recycle(short.origins)
		t = long
	}
	kept = append(kept, t)
	f.threads = kept
}

// absorbs reports whether long will find all that short would, and can take its
// origins and keep its own in order.
func (f *secretFinder) absorbs(long, short thread) bool {
	n := f.depth(short.state)
	return long.pos == short.pos && strings.HasSuffix(f.text(long.state), f.text(short.state)) &&
		(n == f.depth(long.state) || long.origin(n+1) <= short.origin(n))
}

func (f *secretFinder) newOrigins() []int {
	n := len(f.oldOrigins) - 1
	if n < 0 {
		return make([]int, 0, 4*MinLength)
	}
	origins := f.oldOrigins[n]
	f.oldOrigins = f.oldOrigins[:n]
	return origins
}

func (f *secretFinder) recycle(origins []int) { f.oldOrigins = append(f.oldOrigins, origins[:0]) }

func (f *secretFinder) cut(s string, found []span) []span {
	for _, t := range f.threads {
		if depth := f.depth(t.state); depth >= substantial {
			found = append(found, span{t.origin(depth), len(s)})
		}
	}
	return found
}

func (f *secretFinder) shift(n int) {
	f.pos -= n
	f.candidate -= n
	for i := range f.threads {
		t := &f.threads[i]
		t.pos -= n
		for k := range t.origins {
			t.origins[k] -= n
		}
	}
}
