package disk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sys/unix"
)

const (
	childEnv = "HOLDFAST_DISK_TEST_CHILD"
	patience = 20 * time.Second
)

// TestMain doubles as the child, which answers each line of input with one line.
func TestMain(m *testing.M) {
	if os.Getenv(childEnv) == "" {
		os.Exit(m.Run())
	}
	s := session{fds: map[string]int{}}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		reply, err := s.do(in.Text())
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			reply = unix.ErrnoName(errno)
		} else if err != nil {
			reply = err.Error()
		}
		fmt.Println(reply)
	}
}

// session is what the child has open. Files stay open, under their first name.
type session struct {
	fds    map[string]int
	mapped []byte
	db     *sqlite3.Conn
}

func (s *session) do(line string) (string, error) {
	w := append(strings.Fields(line), "", "", "")
	name, fd := w[1], s.fds[w[1]]
	number := func(i int) int64 { n, _ := strconv.ParseInt(w[i], 0, 64); return n }
	var err error
	switch w[0] {
	case "open":
		flags := map[string]int{"append": unix.O_APPEND, "sync": unix.O_SYNC, "dsync": unix.O_DSYNC, "excl": unix.O_EXCL, "trunc": unix.O_TRUNC}[w[2]]
		s.fds[name], err = unix.Open(name, unix.O_RDWR|unix.O_CREAT|flags, 0o600)
	case "tmpfile":
		s.fds[name], err = unix.Open(".", unix.O_RDWR|unix.O_TMPFILE, 0o600)
	case "publish":
		err = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", fd), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
	case "write":
		_, err = unix.Pwrite(fd, []byte(w[2]), number(3))
	case "read":
		buf := make([]byte, 32)
		n, err := unix.Pread(fd, buf, number(2))
		return strings.ReplaceAll(string(buf[:max(0, n)]), "\x00", "_"), err
	case "fsync":
		err = unix.Fsync(fd)
	case "fdatasync":
		err = unix.Fdatasync(fd)
	case "syncfs":
		err = unix.Syncfs(fd)
	case "dirsync":
		if fd, err = unix.Open(name, unix.O_DIRECTORY, 0); err == nil {
			err = errors.Join(unix.Fsync(fd), unix.Close(fd))
		}
	case "truncate":
		err = unix.Ftruncate(fd, number(2))
	case "allocate":
		err = unix.Fallocate(fd, 0, 0, number(2))
	case "punch":
		err = unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, number(2), number(3))
	case "map":
		s.mapped, err = unix.Mmap(fd, 0, int(number(2)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	case "store":
		copy(s.mapped, w[1])
	case "load":
		return string(s.mapped[:number(1)]), nil
	case "msync":
		err = unix.Msync(s.mapped, unix.MS_SYNC)
	case "flock":
		err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	case "lock":
		err = unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: number(2), Len: 1})
	case "rename":
		flags := map[string]uint{"noreplace": unix.RENAME_NOREPLACE, "exchange": unix.RENAME_EXCHANGE}[w[3]]
		err = unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, w[2], flags)
	case "stat":
		var st unix.Stat_t
		err := unix.Fstat(fd, &st)
		return fmt.Sprintf("size %d, links %d", st.Size, st.Nlink), err
	case "sh":
		out, err := exec.Command("sh", "-c", line[len("sh "):]).CombinedOutput()
		return strings.Join(strings.Fields(string(out)), " "), err
	case "sql":
		return s.query(line[len("sql "):])
	case "mount":
		_, err = Mount(name, 0)
	default:
		err = errors.New("unknown command")
	}
	return "", err
}

func (s *session) query(sql string) (reply string, err error) {
	if s.db == nil {
		if s.db, err = sqlite3.Open("ledger.db"); err != nil {
			return "", err
		}
	}
	stmt, _, err := s.db.Prepare(sql)
	if err != nil {
		return "", err
	}
	for stmt.Step() {
		reply = stmt.ColumnText(0)
	}
	return reply, errors.Join(stmt.Err(), stmt.Close())
}

// child is the parent's end of a process that answers lines.
type child struct {
	t       *testing.T
	cmd     *exec.Cmd
	in      io.Writer
	replies chan string
	kill    func() // returns once the process is dead
}

func startChild(t *testing.T, dir string) *child {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	return start(t, dir, self)
}

func start(t *testing.T, dir, program string, args ...string) *child {
	t.Helper()
	c := &child{t: t, cmd: exec.Command(program, args...), replies: make(chan string, 1)}
	c.cmd.Dir, c.cmd.Env, c.cmd.Stderr = dir, append(os.Environ(), childEnv+"=1"), os.Stderr
	out, err := c.cmd.StdoutPipe()
	check(t, err)
	c.in, err = c.cmd.StdinPipe()
	check(t, err)
	check(t, c.cmd.Start())
	dead := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.replies <- lines.Text()
		}
		_ = c.cmd.Wait()
		close(dead)
	}()
	c.kill = func() {
		t.Helper()
		_ = c.cmd.Process.Kill()
		await(t, dead, "the child's death")
	}
	t.Cleanup(c.kill)
	return c
}

func (c *child) send(line string) {
	c.t.Helper()
	_, err := fmt.Fprintln(c.in, line)
	check(c.t, err)
}

func (c *child) ask(line string) string {
	c.t.Helper()
	c.send(line)
	return await(c.t, c.replies, line)
}

// run runs steps of the form "command => reply; ...". Success alone has no reply.
func (c *child) run(script string) {
	c.t.Helper()
	for step := range strings.SplitSeq(script, ";") {
		line, want, _ := strings.Cut(strings.TrimSpace(step), " => ")
		if got := c.ask(line); got != want {
			c.t.Fatalf("%s: got %q, want %q", line, got, want)
		}
	}
}

// silent fails if the child answers within a moment.
func (c *child) silent() {
	c.t.Helper()
	select {
	case reply := <-c.replies:
		c.t.Fatalf("the child answered %q while it should be waiting", reply)
	case <-time.After(50 * time.Millisecond):
	}
}

func await[T any](t *testing.T, c <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	check(t, err)
}

var available = sync.OnceValue(Available)

// mount returns a disk, and checks that closing it leaves no mount.
func mount(t testing.TB, seed uint64) *Disk {
	t.Helper()
	need(t, available())
	d, err := Mount(t.TempDir(), seed)
	check(t, err)
	t.Cleanup(func() {
		check(t, d.Close())
		if mounted(t, d.dir) {
			t.Errorf("%s is still mounted", d.dir)
		}
	})
	return d
}

func mounted(t testing.TB, dir string) bool {
	table, err := os.ReadFile("/proc/self/mounts")
	check(t, err)
	return strings.Contains(string(table), " "+strings.ReplaceAll(dir, " ", `\040`)+" ")
}
