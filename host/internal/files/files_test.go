package files

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
)

type op = abi.FileOp

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger") }

func ask(d *Dir, ops ...op) *abi.HostReply {
	return d.Begin(context.Background()).Handle(&abi.HostRequest{Files: &abi.Files{Ops: ops}})
}

func run(t *testing.T, d *Dir, ops ...op) []abi.FileResult {
	t.Helper()
	reply := ask(d, ops...)
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	return reply.Files.Results
}

func refused(t *testing.T, reply *abi.HostReply, code abi.Code, mention string) {
	t.Helper()
	if e := reply.Error; e == nil || e.Code != code || !strings.Contains(e.Message, mention) {
		t.Fatalf("got %#v, want %s with %q", e, code, mention)
	}
}

func add(name, text string) op { return op{Action: abi.FileAppend, Name: name, Data: []byte(text)} }

func TestEveryAction(t *testing.T) {
	path := newPath(t)
	d := open(t, path)
	run(t, d,
		add("a", "hello"), add("a", ", world"), op{Action: abi.FileTruncate, Name: "a", Size: 7}, add("a", "you"),
		add("b", "replaced"), op{Action: abi.FileRename, Name: "a", To: "b"}, op{Action: abi.FileRename, Name: "b", To: "b"}, add("b", "!"),
		add("a", ""), add("c", "removed"), op{Action: abi.FileRemove, Name: "c"}, op{Action: abi.FileRemove, Name: "c"},
		op{Action: abi.FileSync, Name: "b"}, op{Action: abi.FileSyncDir},
	)
	must(t, os.WriteFile(filepath.Join(path, ".DS_Store"), nil, 0o600))

	want := []abi.FileResult{
		{Files: []abi.FileInfo{{Name: "a"}, {Name: "b", Size: 11}}}, {Data: []byte("hello")}, {Data: []byte("you!")}, {},
	}
	for _, d := range []*Dir{d, open(t, path)} {
		got := run(t, d,
			op{Action: abi.FileList}, op{Action: abi.FileRead, Name: "b", Size: 5},
			op{Action: abi.FileRead, Name: "b", Offset: 7, Size: 99}, op{Action: abi.FileRead, Name: "b", Offset: math.MaxInt64, Size: 1},
		)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}
}

func TestOnlyPlainNames(t *testing.T) {
	path := newPath(t)
	key := filepath.Join(path, "..", "host.key")
	d := open(t, path)
	must(t, os.WriteFile(key, []byte("secret"), 0o600))
	run(t, d, add("a", ""), add(strings.Repeat("z", 64), ""), add("console.1_-", ""))

	for _, name := range []string{
		"../host.key", `..\host.key`, key, "", ".", "..", "a/b", "a/", ".a", "a.", "A", "a:b", "a\x00", "a\n", "é", "nul", "com1.log", strings.Repeat("z", 65),
	} {
		for _, action := range []abi.FileAction{abi.FileRead, abi.FileAppend, abi.FileTruncate, abi.FileRename, abi.FileRemove, abi.FileSync} {
			refused(t, ask(d, op{Action: action, Name: name, To: "b"}), abi.Denied, "not a plain file name")
		}
		refused(t, ask(d, op{Action: abi.FileRename, Name: "a", To: name}), abi.Denied, "not a plain file name")
	}
	if text, err := os.ReadFile(key); string(text) != "secret" {
		t.Errorf("the key is %q, %v", text, err)
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	path := newPath(t)
	d := open(t, path)
	run(t, d, add("target", "mine"))
	if err := os.Symlink("target", filepath.Join(path, "link")); err != nil {
		t.Skip("this system makes no symbolic links:", err)
	}
	refused(t, ask(d, op{Action: abi.FileRead, Name: "link", Size: 9}), abi.Invalid, "no file link")
	refused(t, ask(d, add("link", "more")), abi.Unavailable, "exists")

	must(t, os.Symlink(".", path+"2"))
	for path, mention := range map[string]string{path: "link is not a regular file", path + "2": "not a file or a link"} {
		if _, err := Open(path); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want an error with %q", err, mention)
		}
	}
}

func TestARefusalIsNotAFailure(t *testing.T) {
	path := newPath(t)
	d := open(t, path)
	for i := range abi.MaxFiles {
		run(t, d, add(fmt.Sprint(i), "x"))
	}
	d.files["1"].size = abi.MaxFileSize
	half := op{Action: abi.FileRead, Name: "0", Size: abi.MaxFileRead / 2}
	for _, tt := range []struct {
		ops     []op
		code    abi.Code
		mention string
	}{
		{[]op{add("more", "")}, abi.TooLarge, "64 files"},
		{[]op{add("1", "x")}, abi.TooLarge, "the limit for a file"},
		{[]op{half, half, half}, abi.TooLarge, "may read"},
		{[]op{{Action: abi.FileRead, Name: "0", Size: math.MaxInt64}}, abi.TooLarge, "may read"},
		{slices.Repeat([]op{{Action: abi.FileList}}, abi.MaxFileOps+1), abi.TooLarge, "1024"},
		{[]op{{Action: abi.FileRead, Name: "0", Offset: -1}}, abi.Invalid, "negative"},
		{[]op{{Action: abi.FileTruncate, Name: "0", Size: -1}}, abi.Invalid, "negative"},
		{[]op{{Action: abi.FileTruncate, Name: "0", Size: 2}}, abi.Invalid, "cannot be cut"},
		{[]op{{Action: abi.FileRename, Name: "none", To: "0"}}, abi.Invalid, "no file none"},
		{[]op{{Action: abi.FileSync, Name: "none"}}, abi.Invalid, "no file none"},
		{[]op{{Action: "chmod", Name: "0"}}, abi.Unsupported, "chmod"},
	} {
		refused(t, ask(d, append(tt.ops, add("0", "never"))...), tt.code, tt.mention)
		if got := run(t, d, half, half)[0].Data; string(got) != "x" {
			t.Fatalf("the file holds %q", got)
		}
	}
	refused(t, d.Begin(t.Context()).Handle(new(abi.HostRequest)), abi.Invalid, `"files"`)

	must(t, os.WriteFile(filepath.Join(path, "more"), nil, 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "more than 64 files") {
		t.Errorf("got %v, want too many files", err)
	}
}

// flaky reports a failed write-back once, as Linux does.
type flaky struct {
	handle
	failed bool
}

func (f *flaky) Sync() error {
	if f.failed {
		return f.handle.Sync()
	}
	f.failed = true
	return syscall.EIO
}

func TestAFailureLastsUntilTheNextOpen(t *testing.T) {
	path := newPath(t)
	d := open(t, path)
	run(t, d, add("draft", "x"))
	d.files["draft"].handle = &flaky{handle: d.files["draft"].handle}

	// The sync must reach the descriptor that did the writing, whatever the name is now.
	sync := op{Action: abi.FileSync, Name: "log"}
	refused(t, ask(d, op{Action: abi.FileRename, Name: "draft", To: "log"}, sync, add("log", "never")), abi.Unavailable, syscall.EIO.Error())
	refused(t, ask(d, sync), abi.Unavailable, "opened again")
	if d.Err() == nil {
		t.Error("Err reports nothing")
	}
	must(t, d.Close())
	refused(t, ask(d, sync), abi.Unavailable, "closed")

	if got := run(t, open(t, path), sync, op{Action: abi.FileRead, Name: "log", Size: 9})[1].Data; string(got) != "x" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAFileCutByAnotherProgramIsAFailure(t *testing.T) {
	path := newPath(t)
	d := open(t, path)
	run(t, d, add("log", "whole"))
	must(t, os.Truncate(filepath.Join(path, "log"), 2))
	refused(t, ask(d, op{Action: abi.FileRead, Name: "log", Size: 9}), abi.Unavailable, "reading log")
}

func TestAnEndedSessionDoesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	d := open(t, newPath(t))
	refused(t, d.Begin(ctx).Handle(&abi.HostRequest{Files: &abi.Files{Ops: []op{add("a", "")}}}), abi.Unavailable, "canceled")
	if len(d.files) > 0 {
		t.Error("it made a file")
	}
}

type slowDisk struct{ handle }

func (slowDisk) Sync() error {
	time.Sleep(time.Second)
	return nil
}

func TestACallCannotUseTheDiskForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := open(t, newPath(t))
		run(t, d, add("log", ""))
		d.files["log"].handle = slowDisk{d.files["log"].handle}
		syncs := slices.Repeat([]op{{Action: abi.FileSync, Name: "log"}}, 100)
		batch := &abi.HostRequest{Files: &abi.Files{Ops: syncs}}

		run(t, d, syncs...) // Each call has the whole limit.
		session := d.Begin(t.Context())
		time.Sleep(time.Hour) // The plugin's own time is for the sandbox to count.
		start := time.Now()
		if err := session.Handle(batch).Error; err != nil {
			t.Fatal(err)
		}
		refused(t, session.Handle(batch), abi.Unavailable, "at most 2m0s")
		if spent := time.Since(start); spent != 2*time.Minute {
			t.Errorf("it was stopped after %v", spent)
		}
	})
}
