package model

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var keeps = []Keep{KeepSynced, KeepAll, KeepSome, KeepTorn}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// The reference is two flat byte slices, and the values that each byte has had
// since the last sync.
func TestDataSurvivesAsAFlatFileWould(t *testing.T) {
	const room = 3 * PageSize
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 1))
		fs := run(t, seed, "write f a; settle")
		f := find(fs, "f")
		live, synced := []byte("a"), []byte("a")
		versions := [][]byte{synced}
		resized := func(size int) []byte { return append(slices.Clone(live), make([]byte, room)...)[:size] }
		for i := range 30 {
			switch r.IntN(8) {
			case 0:
				live = resized(r.IntN(room))
				_ = fs.Truncate(f, int64(len(live)))
			case 1:
				f.Sync()
				synced, versions = live, nil
			case 2:
				keep := pick(r, keeps)
				fs.Cut(keep)
				got := fs.Files()["f"]
				if keep == KeepAll && !bytes.Equal(got, live) || keep == KeepSynced && !bytes.Equal(got, synced) {
					t.Fatalf("seed %d, step %d: %s kept %s", seed, i, keep, abridge(got))
				}
				shortest := slices.MinFunc(versions, func(a, b []byte) int { return len(a) - len(b) })
				if len(got) < len(shortest) {
					t.Fatalf("seed %d, step %d: %s lost synced bytes", seed, i, keep)
				}
				for at, b := range got {
					had := func(v []byte) bool { return at < len(v) && v[at] == b || at >= len(v) && b == 0 }
					if !slices.ContainsFunc(versions, had) {
						t.Fatalf("seed %d, step %d: %s made up byte %d", seed, i, keep, at)
					}
				}
				live, synced, versions = got, got, nil
			default:
				off := r.IntN(room)
				data := bytes.Repeat([]byte{byte('A' + i)}, 1+r.IntN(room-off))
				_ = fs.Write(f, data, int64(off))
				live = resized(max(len(live), off+len(data)))
				copy(live[off:], data)
			}
			versions = append(versions, live)
			if got := fs.Files()["f"]; !bytes.Equal(got, live) {
				t.Fatalf("seed %d, step %d: read %s, want %s", seed, i, abridge(got), abridge(live))
			}
		}
	}
}

// shuffle moves three durable files about a changing tree, and deletes none.
func shuffle(t *testing.T, seed uint64) *FS {
	r := rand.New(rand.NewPCG(seed, 2))
	fs := run(t, seed, "mkdir a; mkdir a/b; mkdir c; write x 1; write a/y 2; write a/b/z 3; settle")
	for range r.IntN(40) {
		dirs, all := []*Node{fs.Root()}, []*Node(nil)
		walk(fs.Root(), func(_ *Node, _ string, n *Node) {
			if all = append(all, n); n.IsDir() {
				dirs = append(dirs, n)
			}
		})
		n, dir, name := pick(r, all), pick(r, dirs), pick(r, []string{"a", "b", "c"})
		switch r.IntN(8) {
		case 0, 1:
			_, _ = fs.Create(dir, name, Attr{Mode: TypeDir})
		case 2:
			dir.Sync()
		case 3:
			if n.IsDir() {
				_ = fs.Remove(n.parent, n.name)
			}
		case 4:
			other := pick(r, all)
			_ = fs.Rename(n.parent, n.name, other.parent, other.name, Exchange)
		default:
			if other := dir.Lookup(name); other == nil || other.IsDir() {
				_ = fs.Rename(n.parent, n.name, dir, name, Replace)
			}
		}
	}
	return fs
}

func TestNoRenameLosesOrDoublesAFile(t *testing.T) {
	for seed := range uint64(3000) {
		fs, twin, keep := shuffle(t, seed), shuffle(t, seed), keeps[seed%4]
		before := show(fs)
		fs.Cut(keep)
		twin.Cut(keep)
		after := show(fs)
		var contents []string
		for _, data := range fs.Files() {
			contents = append(contents, string(data))
		}
		slices.Sort(contents)
		switch {
		case fmt.Sprint(contents) != "[1 2 3]", keep == KeepAll && after != before:
			t.Fatalf("seed %d: %s turned %s into %s", seed, keep, before, after)
		case show(twin) != after:
			t.Fatalf("seed %d gave both %s and %s", seed, after, show(twin))
		}
		if fs.Cut(KeepSynced); show(fs) != after {
			t.Fatalf("seed %d: a second cut turned %s into %s", seed, after, show(fs))
		}
	}
}
