package anchor

import "slices"

// Merge gives a file in one directory the lines of that in another, and any more, and
// returns how many it then has. Of two lines for one thing it keeps the other directory's.
func Merge[L Line](to, from Dir, name, what string, more []L) (int, error) {
	theirs, err := Read[L](from, name, what)
	if err != nil {
		return 0, err
	}
	ours, err := Read[L](to, name, what)
	if err != nil {
		return 0, err
	}
	var merged []L
	seen := map[string]bool{}
	for _, l := range slices.Concat(theirs, more, ours) {
		id, err := l.Identify()
		if err != nil {
			return 0, err
		}
		if !seen[id] {
			seen[id], merged = true, append(merged, l)
		}
	}
	if len(merged) == 0 {
		return 0, nil
	}
	return len(merged), Write(to, name, merged)
}
