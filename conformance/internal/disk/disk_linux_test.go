package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// wantFiles checks the model, and that the mount shows the same.
func wantFiles(t *testing.T, d *Disk, want string) {
	t.Helper()
	d.mu.Lock()
	files := d.fs.Files()
	d.mu.Unlock()
	if got := strings.ReplaceAll(fmt.Sprintf("%s", files), "\x00", "_"); got != "map["+want+"]" {
		t.Errorf("files: got %s, want map[%s]", got, want)
	}
	for name, data := range files {
		if got, err := os.ReadFile(filepath.Join(d.dir, name)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("the mount shows %s as %q (%v), the model as %q", name, got, err, data)
		}
	}
}

// Each script also runs on an ordinary directory, which vouches for its replies.
func TestSystemCalls(t *testing.T) {
	for name, script := range map[string]string{
		"append":      "open f append; write f ab; write f cd; read f => abcd",
		"exclusive":   "open f excl; open f excl => EEXIST",
		"truncate":    "open f; write f abcd; truncate f 2; truncate f 4; read f => ab__; open f trunc; stat f => size 0, links 1",
		"sparse":      "open f; write f x 1000000000; read f 999999998 => __x; stat f => size 1000000001, links 1",
		"fallocate":   "open f; write f abcd; allocate f 6; punch f 1 2; read f => a__d__",
		"unlinked":    "open f; sh rm f; write f ab; fsync f; read f => ab; stat f => size 2, links 0; sh ls",
		"hard link":   "open f; sh ln f g; write f ab; stat f => size 2, links 2; sh rm f && cat g => ab",
		"symlink":     "sh echo ab >f && ln -s f l && readlink l && cat l && stat -c %s l => f ab 1",
		"rename":      "sh echo 1 >f && echo 2 >g; rename f g noreplace => EEXIST; rename f g exchange; sh cat f g => 2 1; rename f g; sh ls && cat g => g 2",
		"directories": "sh mkdir -p a/b c; rename c a => ENOTEMPTY; rename a a/b/x => EINVAL; rename a c; sh find . => . ./c ./c/b",
		"listing":     "sh mkdir d && cd d && seq 500 | xargs touch && ls | wc -l && cd .. && rm -r d => 500",
		"attributes":  "sh touch -d @86400 f && chmod 640 f && stat -c '%a %X %Y' f => 640 86400 86400",
		"statfs":      "sh test $(stat -f -c %a .) -gt 0",
		"pipe":        "sh mkfifo p && test -p p",
		"large":       "sh seq 200000 >f && cp f g && seq 200000 | cmp - g",
		"mapping":     "open f; write f abcd; map f 4; store AB; read f => ABcd; write f D 3; load 4 => ABcD",
	} {
		t.Run(name, func(t *testing.T) {
			startChild(t, mount(t, 0).dir).run(script)
			startChild(t, t.TempDir()).run(script)
		})
	}
}

func TestLocksAndMappingsAreShared(t *testing.T) {
	d := mount(t, 0)
	a, b := startChild(t, d.dir), startChild(t, d.dir)
	a.run("open f; truncate f 2; flock f; lock f 1; map f 2; store ab")
	b.run("open f; flock f => EAGAIN; lock f 1 => EAGAIN; lock f 2; map f 2; load 2 => ab")
	a.kill()
	b.run("flock f; lock f 1")
}

func TestWhatSurvivesAKillAndACut(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		keep         Keep
		want         string
	}{
		{"no sync", "open f; write f ab", KeepSynced, ""},
		{"no sync, all kept", "open f; write f ab", KeepAll, "f:ab"},
		{"no directory sync", "open f; write f ab; fsync f", KeepSynced, ""},
		{"no file sync", "open f; write f ab; dirsync .", KeepSynced, "f:"},
		{"fsync", "open f; dirsync .; write f ab; fsync f; write f cd", KeepSynced, "f:ab"},
		{"fdatasync", "open f; dirsync .; write f ab; fdatasync f", KeepSynced, "f:ab"},
		{"O_SYNC", "open f sync; dirsync .; write f ab", KeepSynced, "f:ab"},
		{"O_DSYNC", "open f dsync; dirsync .; write f ab", KeepSynced, "f:ab"},
		{"O_TMPFILE", "tmpfile f; write f ab; fsync f; publish f; dirsync .", KeepSynced, "f:ab"},
		{"msync", "open f; dirsync .; truncate f 2; map f 2; store ab; msync; store cd", KeepSynced, "f:ab"},
		{"dirty mapping, all kept", "open f; truncate f 2; map f 2; store ab", KeepAll, "f:ab"},
		{"syncfs is not delivered", "open f; write f ab; syncfs f", KeepSynced, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d := mount(t, 0)
			c := startChild(t, d.dir)
			c.run(tc.script)
			c.kill()
			check(t, d.Cut(tc.keep))
			wantFiles(t, d, tc.want)
			if _, err := os.Stat(filepath.Join(d.dir, "f")); (err == nil) != (tc.want != "") {
				t.Errorf("stat after the cut: %v", err)
			}
		})
	}
}

func TestCloseWhileInUse(t *testing.T) {
	d := mount(t, 0)
	c, hold := startChild(t, d.dir), d.Hold(Sync, 1)
	c.run("open f; write f ab")
	c.send("fsync f")
	await(t, hold.Fired(), "the hold")
	check(t, d.Close())
	if reply := await(t, c.replies, "the sync"); reply == "" {
		t.Error("a sync succeeded on a closed disk")
	}
	if err := d.Cut(KeepAll); err == nil {
		t.Error("cut the power of a closed disk")
	}
	if got := fmt.Sprintf("%s", d.Written()); got != "map[(file names):[f] f:[ab]]" {
		t.Errorf("written: %s", got)
	}
}

func TestASurvivorCannotWriteAfterACut(t *testing.T) {
	d := mount(t, 0)
	c := startChild(t, d.dir)
	c.run("open f; write f ab")
	check(t, d.Cut(KeepAll))
	if c.ask("write f cd") == "" {
		t.Error("the write succeeded")
	}
	wantFiles(t, d, "f:ab")
}

func TestBadArguments(t *testing.T) {
	d := mount(t, 0)
	check(t, os.WriteFile(filepath.Join(d.dir, "f"), []byte("ab"), 0o600))
	if err := d.Cut("most"); err == nil || !strings.Contains(err.Error(), `"torn"`) {
		t.Errorf("unknown Keep: %v", err)
	}
	if _, err := Mount(d.dir, 0); err == nil || !strings.Contains(err.Error(), `holds "f"`) {
		t.Errorf("directory in use: %v", err)
	}
	if _, err := Mount(filepath.Join(d.dir, "missing"), 0); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing directory: %v", err)
	}
	wantFiles(t, d, "f:ab")
}

// A process that dies closes its files, and cannot answer itself if that takes a request.
func TestAKitKilledWithItsOwnFilesOpenDies(t *testing.T) {
	need(t, available())
	dir := t.TempDir()
	kit := startChild(t, "/")
	kit.run(fmt.Sprintf("mount %[1]s; open %[1]s/f; open %[1]s/%s", dir, probeName))
	kit.kill()
	awaitUnmount(t, dir)
}

func TestAKilledKitLeavesNoMount(t *testing.T) {
	need(t, available())
	dir := filepath.Join(t.TempDir(), "it's $a dir")
	check(t, os.Mkdir(dir, 0o700))
	kit := startChild(t, dir+"/..")
	check(t, os.Symlink(dir, filepath.Join(dir, "..", "link")))
	kit.run("mount link")
	startChild(t, dir).run("open f")
	if !mounted(t, dir) {
		t.Fatal("not mounted")
	}
	kit.kill()
	awaitUnmount(t, dir)
}

func awaitUnmount(t *testing.T, dir string) {
	t.Helper()
	for deadline := time.Now().Add(patience); mounted(t, dir); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still mounted")
		}
	}
}

// The server's own process uses its mounts, forks into them and collects garbage.
func TestNoDeadlockOnItsOwnMounts(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var group errgroup.Group
	for range 4 {
		d := mount(t, 0)
		group.Go(func() error {
			for range 10 {
				cmd := exec.Command("cat", "f")
				cmd.Dir = d.dir
				go runtime.GC()
				err := errors.Join(os.WriteFile(filepath.Join(d.dir, "f"), []byte("ab"), 0o600), cmd.Run(), d.Cut(KeepSynced))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
}

func BenchmarkMountAndClose(b *testing.B) {
	need(b, available())
	dir := b.TempDir()
	for b.Loop() {
		d, err := Mount(dir, 0)
		check(b, err)
		check(b, d.Close())
	}
}

func BenchmarkCut(b *testing.B) {
	d := mount(b, 0)
	for b.Loop() {
		check(b, d.Cut(KeepSome))
	}
}

func BenchmarkWriteAndSync(b *testing.B) {
	f, err := os.Create(filepath.Join(mount(b, 0).dir, "f"))
	check(b, err)
	defer f.Close()
	for b.Loop() {
		_, err := f.WriteString("one record\n")
		check(b, errors.Join(err, f.Sync()))
	}
}
