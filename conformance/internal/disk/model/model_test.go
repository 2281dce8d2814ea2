package model

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func find(fs *FS, name string) *Node {
	n := fs.Root()
	for part := range strings.SplitSeq(name, "/") {
		if part != "." && n != nil {
			n = n.Lookup(part)
		}
	}
	return n
}

// expand reads "a*3+b" as "aaab".
func expand(text string) []byte {
	var out []byte
	for part := range strings.SplitSeq(text, "+") {
		s, times, _ := strings.Cut(part, "*")
		n, _ := strconv.Atoi(times)
		out = append(out, strings.Repeat(s, max(1, n))...)
	}
	return out
}

// abridge is the inverse of expand, with "_" for a zero byte.
func abridge(data []byte) string {
	var parts []string
	for len(data) > 0 {
		n := 1
		for n < len(data) && data[n] == data[0] {
			n++
		}
		part := strings.ReplaceAll(string(data[:1]), "\x00", "_")
		if n > 1 {
			part += "*" + strconv.Itoa(n)
		}
		parts, data = append(parts, part), data[n:]
	}
	return strings.Join(parts, "+")
}

func step(fs *FS, line string) syscall.Errno {
	w := append(strings.Fields(line), "", "")
	dir, name, n := find(fs, path.Dir(w[1])), path.Base(w[1]), find(fs, w[1])
	number := func(i int) int64 { v, _ := strconv.ParseInt(w[i], 10, 64); return v }
	var errno syscall.Errno
	switch w[0] {
	case "mkdir":
		_, errno = fs.Create(dir, name, Attr{Mode: TypeDir})
	case "write":
		if n == nil {
			n, _ = fs.Create(dir, name, Attr{Mode: TypeFile})
		}
		errno = fs.Write(n, expand(w[2]), number(3))
	case "truncate":
		errno = fs.Truncate(n, number(2))
	case "zero":
		errno = fs.Zero(n, number(2), number(3))
	case "sync":
		n.Sync()
	case "failsync":
		n.FailSync()
	case "rm":
		errno = fs.Remove(dir, name)
	case "ln":
		errno = fs.Link(find(fs, path.Dir(w[2])), path.Base(w[2]), n)
	case "mv", "mvnew", "swap":
		mode := map[string]RenameMode{"mvnew": NoReplace, "swap": Exchange}[w[0]]
		errno = fs.Rename(dir, name, find(fs, path.Dir(w[2])), path.Base(w[2]), mode)
	case "settle":
		fs.Cut(KeepAll)
	default:
		panic("unknown step: " + line)
	}
	return errno
}

func run(t *testing.T, seed uint64, script string) *FS {
	t.Helper()
	fs := New(seed, Attr{})
	for line := range strings.SplitSeq(script, ";") {
		if errno := step(fs, line); errno != 0 {
			t.Fatalf("%s: %v", line, errno)
		}
	}
	return fs
}

func show(fs *FS) string {
	var files []string
	for name, data := range fs.Files() {
		files = append(files, name+"="+abridge(data))
	}
	slices.Sort(files)
	return strings.Join(files, " ")
}

func TestEveryOutcomeOfACut(t *testing.T) {
	type outcomes = []string
	for _, tc := range []struct {
		name, script string
		keep         Keep
		want         outcomes
	}{
		{"nothing synced", "write f a", KeepSynced, outcomes{""}},
		{"everything kept", "mkdir d; write d/f a", KeepAll, outcomes{"d/f=a"}},
		{"file sync leaves the name", "write f a; sync f", KeepSynced, outcomes{""}},
		{"directory sync leaves the data", "write f a; sync .", KeepSynced, outcomes{"f="}},
		{"both synced", "write f a; sync f; sync .; write f b 1", KeepSynced, outcomes{"f=a"}},
		{"new directory's own name", "mkdir d; write d/t a; sync d/t; mv d/t d/f; sync d", KeepSynced, outcomes{""}},
		{"parent synced last", "mkdir d; write d/f a; sync d/f; sync d; sync .", KeepSynced, outcomes{"d/f=a"}},
		{"unsynced removal", "write f a; settle; rm f", KeepSynced, outcomes{"f=a"}},
		{"synced removal", "write f a; settle; rm f; sync .", KeepSynced, outcomes{""}},
		{"unsynced truncation", "write f a*3; settle; truncate f 1", KeepSynced, outcomes{"f=a*3"}},
		{"shrunk and grown", "write f a*5000; settle; truncate f 1; truncate f 5000; sync f", KeepSynced, outcomes{"f=a+_*4999"}},
		{"hole punched", "write f a*9; settle; zero f 2 99999; sync f", KeepSynced, outcomes{"f=a*2+_*7"}},
		{"hard links share data", "write f a; ln f g; settle; write g b; sync f", KeepSynced, outcomes{"f=b g=b"}},
		{"move, source synced", "mkdir d; write f a; settle; mv f d/f; sync .", KeepSynced, outcomes{"d/f=a"}},
		{"move, destination synced", "mkdir d; write f a; settle; mv f d/f; sync d", KeepSynced, outcomes{"d/f=a"}},
		{"move to a new directory", "write f a; settle; mkdir d; mv f d/f", KeepSome, outcomes{"d/f=a", "f=a"}},
		{"move, then remove the source", "mkdir d; mkdir e; write d/f a; settle; mv d/f e/f; rm d; sync .", KeepSynced, outcomes{"e/f=a"}},
		{"link, then unlink", "write f a; settle; ln f g; rm f", KeepSome, outcomes{"f=a", "f=a g=a", "g=a"}},
		{"exchange", "write f a; write g b; settle; swap f g", KeepSome, outcomes{"f=a g=b", "f=b g=a"}},
		{"safe replace", "write f a; settle; write t b; sync t; mv t f", KeepSome, outcomes{"f=a", "f=a t=b", "f=b"}},
		{"replace without sync", "write f a; settle; write t b; sync .; mv t f; sync .", KeepSome, outcomes{"f=", "f=_", "f=b"}},

		{"failed sync is still read", "write f a; settle; write f b; failsync f", "", outcomes{"f=b"}},
		{"retried sync saves nothing", "write f a; settle; write f b*2; failsync f; sync f", KeepSynced, outcomes{"f=a+_"}},
		{"lost pages are not dirty", "write f a; settle; write f b; failsync f", KeepAll, outcomes{"f=a"}},
		{"lost pages do not tear", "write f a; settle; write f b; failsync f; write g c", KeepTorn, outcomes{"f=a", "f=a g="}},
		{"a page written again is saved whole", "write f a*4097; sync .; failsync f; write f b 4097; sync f", KeepSynced, outcomes{"f=_*4096+a+b"}},
		{"failed directory sync", "write f a; sync f; failsync .", KeepSynced, outcomes{""}},
		{"retried directory sync", "write f a; sync f; failsync .; sync .", KeepSynced, outcomes{"f=a"}},

		{"pages in any order", "write f a*8192; settle; write f b*8192", KeepSome, outcomes{"f=a*4096+b*4096", "f=a*8192", "f=b*4096+a*4096", "f=b*8192"}},
		{"rewritten over a truncation", "write f a*3; settle; truncate f 0; write f b", KeepSome, outcomes{"f=_", "f=a*3", "f=b"}},
		{"appends tear anywhere", "write f a; settle; write f b*2 1; write f c*2 3", KeepTorn, outcomes{"f=a", "f=a+b", "f=a+b*2", "f=a+b*2+c"}},
		{"overwrites tear at sectors", "write f a*1024; settle; write f b*900 100", KeepTorn, outcomes{"f=a*100+b*412+a*512", "f=a*1024"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			seen := map[string]bool{}
			for seed := range uint64(64) {
				fs := run(t, seed, tc.script)
				if tc.keep != "" {
					fs.Cut(tc.keep)
				}
				seen[show(fs)] = true
			}
			if diff := cmp.Diff(tc.want, sortedKeys(seen)); diff != "" {
				t.Errorf("outcomes (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	for line, want := range map[string]syscall.Errno{
		"mkdir d":                           syscall.EEXIST,
		"mkdir " + strings.Repeat("n", 256): syscall.ENAMETOOLONG,
		"rm d":                              syscall.ENOTEMPTY,
		"rm x":                              syscall.ENOENT,
		"ln d x":                            syscall.EPERM,
		"ln f d/g":                          syscall.EEXIST,
		"mv x y":                            syscall.ENOENT,
		"mv d d/x":                          syscall.EINVAL,
		"mv e d":                            syscall.ENOTEMPTY,
		"mv e f":                            syscall.ENOTDIR,
		"mv f e":                            syscall.EISDIR,
		"mvnew f d/g":                       syscall.EEXIST,
		"swap f x":                          syscall.ENOENT,
		"swap d/g d":                        syscall.EINVAL,
		"write f b 4294967296":              syscall.EFBIG,
		"truncate f 4294967297":             syscall.EFBIG,
	} {
		fs := run(t, 0, "mkdir d; mkdir e; write f a; write d/g b")
		if got := step(fs, line); got != want || show(fs) != "d/g=b f=a" {
			t.Errorf("%s: %v, leaving %s; want %v and no change", line, got, show(fs), want)
		}
	}
}

func TestAFullDiskRefusesWrites(t *testing.T) {
	fs := run(t, 0, "write f a")
	fs.used = Capacity - 1
	got := []syscall.Errno{step(fs, "write f b*2"), step(fs, "write f c"), step(fs, "mkdir d")}
	if want := []syscall.Errno{syscall.ENOSPC, 0, syscall.ENOSPC}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWrittenFindsASecret(t *testing.T) {
	for _, tc := range []struct{ name, script, under string }{
		{"overwritten", "write f secret; write f x*6", "f"},
		{"truncated", "write f secret; truncate f 0", "f"},
		{"deleted", "mkdir d; write d/f secret; rm d/f; rm d", "d/f"},
		{"renamed", "write f secret; mv f g", "g"},
		{"split", "write f sec; write g x; write f ret 3", "f"},
		{"split and interleaved", "write f se; write f x 9000; write f cr 2; write f x 9001; write f et 4", "f"},
		{"split backwards", "write f ret 3; write f sec; write f x*6", "f"},
		{"completed by an overwrite", "write f secxxx; write f ret 3; truncate f 0", "f"},
		{"as a name", "mkdir secret; rm secret", NamesKey},
		{"as a passing name", "write f a; mv f secret; mv secret f", NamesKey},
	} {
		fs := run(t, 0, tc.script)
		fs.Cut(KeepSynced)
		holds := func(piece []byte) bool { return bytes.Contains(piece, []byte("secret")) }
		if written := fs.Written(); !slices.ContainsFunc(written[tc.under], holds) {
			t.Errorf("%s: not under %q in %q", tc.name, tc.under, written)
		}
	}
}

func TestWrittenJoinsOnlyNeighbours(t *testing.T) {
	got := fmt.Sprintf("%q", run(t, 0, "write f sec; write f ret 4").Written())
	if strings.Contains(got, "secret") {
		t.Errorf("made up a secret: %s", got)
	}
}
