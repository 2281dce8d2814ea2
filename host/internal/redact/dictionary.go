package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
)

// appendForms adds the patterns that give a secret away. Escapes are not among
// them, since any subset of characters may be escaped: the finder undoes those.
func appendForms(patterns []string, secret string) []string {
	digits := hex.EncodeToString([]byte(secret))
	patterns = append(patterns, secret, digits, strings.ToUpper(digits))
	for lead := range 3 {
		// Keep the characters whose six bits all come from the secret.
		from, to := (8*lead+5)/6, 8*(lead+len(secret))/6
		b := append(make([]byte, lead), secret...)
		patterns = append(patterns,
			base64.StdEncoding.EncodeToString(b)[from:to],
			base64.URLEncoding.EncodeToString(b)[from:to])
	}
	return patterns
}

// A dictionary is an Aho-Corasick automaton over all forms of all secrets.
// Its nodes are in breadth-first order, so each node's children are adjacent.
type dictionary struct {
	patterns []string
	nodes    []node
	labels   []byte // the last byte of each node's text
	filter   filter
	// nearMask is set if a match may start or end inside a mask that follows.
	nearMask bool
	// plainPatterns returns the patterns with their own escapes undone.
	plainPatterns func() []string
}

// A state is the index of a node.
type state int32

const root state = 0

// A node stands for a text with which some pattern starts.
type node struct {
	pattern, depth int32 // the text is patterns[pattern][:depth]
	first, last    state // the children are from first up to last
	retry          state // the longest suffix that may accept a byte that this node does not
	match          state // the longest pattern that is a suffix, or root
	shorter        state // the same, without this node itself
}

func newDictionary(patterns []string) *dictionary {
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	d := &dictionary{patterns: patterns, filter: newFilter(patterns)}
	size := 1
	for _, p := range patterns {
		size += len(p)
		d.nearMask = d.nearMask || strings.Contains(p, "[") || strings.Contains(p, Mask[1:1+MinLength])
	}
	d.plainPatterns = sync.OnceValue(func() []string { return plainAll(patterns) })
	d.nodes, d.labels = make([]node, 1, size), make([]byte, 1, size)

	// What each node needs until its children are made.
	type seed struct {
		patternsEnd int32 // the patterns below the node end here
		suffix      state // the longest proper suffix that is a node
	}
	seeds := append(make([]seed, 0, size), seed{patternsEnd: int32(len(patterns))})
	for at := root; int(at) < len(d.nodes); at++ {
		n, own := d.nodes[at], seeds[at]
		p := n.pattern
		n.shorter = d.nodes[own.suffix].match
		n.match = n.shorter
		if len(patterns[p]) == int(n.depth) {
			n.match = at
			p++
		}
		n.first = state(len(d.nodes))
		for p < own.patternsEnd {
			label, child := patterns[p][n.depth], node{pattern: p, depth: n.depth + 1}
			for p < own.patternsEnd && patterns[p][n.depth] == label {
				p++
			}
			suffix := root
			if at != root {
				suffix = d.step(own.suffix, label)
			}
			d.nodes, d.labels = append(d.nodes, child), append(d.labels, label)
			seeds = append(seeds, seed{p, suffix})
		}
		n.last = state(len(d.nodes))
		n.retry = d.retryFor(n, own.suffix)
		d.nodes[at] = n
	}
	return d
}

// retryFor skips a suffix that is sure to refuse whatever n refuses. Without
// that, one byte could walk back through all of a secret that repeats itself.
func (d *dictionary) retryFor(n node, suffix state) state {
	s := d.nodes[suffix]
	for _, label := range d.labels[s.first:s.last] {
		if bytes.IndexByte(d.labels[n.first:n.last], label) < 0 {
			return suffix
		}
	}
	return s.retry
}

// step returns the state after one more byte.
func (d *dictionary) step(at state, b byte) state {
	for {
		n := &d.nodes[at]
		if k := bytes.IndexByte(d.labels[n.first:n.last], b); k >= 0 {
			return n.first + state(k)
		}
		if at == root {
			return root
		}
		at = n.retry
	}
}

func (d *dictionary) depth(at state) int { return int(d.nodes[at].depth) }

func (d *dictionary) text(at state) string { return d.patterns[d.nodes[at].pattern][:d.depth(at)] }
