package memory

import "math/rand/v2"

// A node is the root of a treap: a search tree by key and a heap by a random
// rank, which keeps it shallow in whatever order keys arrive. Nil is the empty
// tree, and a method that changes a tree returns its new root.
type node struct {
	key, value  string
	version     uint64
	rank        uint64
	left, right *node
}

func (n *node) find(key string) *node {
	for n != nil && n.key != key {
		if key < n.key {
			n = n.left
		} else {
			n = n.right
		}
	}
	return n
}

func (n *node) put(key, value string, version uint64) *node {
	switch {
	case n == nil:
		return &node{key: key, value: value, version: version, rank: rand.Uint64()}
	case key < n.key:
		n.left = n.left.put(key, value, version)
		if top := n.left; top.rank > n.rank {
			n.left, top.right = top.right, n
			return top
		}
	case key > n.key:
		n.right = n.right.put(key, value, version)
		if top := n.right; top.rank > n.rank {
			n.right, top.left = top.left, n
			return top
		}
	default:
		n.value, n.version = value, version
	}
	return n
}

func (n *node) remove(key string) *node {
	switch {
	case n == nil:
	case key < n.key:
		n.left = n.left.remove(key)
	case key > n.key:
		n.right = n.right.remove(key)
	default:
		return join(n.left, n.right)
	}
	return n
}

// join merges two trees, where every key of low precedes every key of high.
func join(low, high *node) *node {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.rank > high.rank:
		low.right = join(low.right, high)
		return low
	default:
		high.left = join(low, high.left)
		return high
	}
}

// walk visits the keys from start up to end, which is empty for no bound. It
// stops, and returns false, as soon as visit does.
func (n *node) walk(start, end string, reverse bool, visit func(*node) bool) bool {
	switch {
	case n == nil:
		return true
	case n.key < start:
		return n.right.walk(start, end, reverse, visit)
	case end != "" && n.key >= end:
		return n.left.walk(start, end, reverse, visit)
	}
	first, last := n.left, n.right
	if reverse {
		first, last = last, first
	}
	return first.walk(start, end, reverse, visit) && visit(n) && last.walk(start, end, reverse, visit)
}
