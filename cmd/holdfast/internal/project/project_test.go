package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
)

const (
	manifestFile = ".holdfast-sync/client.json"
	usersConfig  = "# mine\nmodel = 'x'\n\n[servers.mine]\nurl = 'u'\n"
	begin, end   = "# BEGIN holdfast sync client\n", "# END holdfast sync client\n"
)

func servers(names ...string) abi.ClientFile {
	f := abi.ClientFile{Path: "c/config.toml", Comment: "#"}
	for _, name := range names {
		f.Text += "[servers." + name + "]\nurl = 'h'\n"
	}
	return f
}

var (
	first  = []abi.ClientFile{{Path: "c/kept", Text: "kept\n"}, {Path: "c/changed", Text: "one\n"}, {Path: "c/gone", Text: "gone\n"}, servers("a")}
	second = []abi.ClientFile{{Path: "c/kept", Text: "kept\n"}, {Path: "c/changed", Text: "two\n"}, {Path: "d/e/new", Text: "new\n"}, servers("b")}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// A dir is a project under test.
type dir struct {
	t    *testing.T
	path string
}

// synced returns a project with a config of the user's, and the first files.
func synced(t *testing.T) dir {
	d := dir{t, t.TempDir()}
	d.write("c/config.toml", usersConfig)
	must(t, d.sync(first, nil))
	return d
}

func (d dir) at(name string) string { return filepath.Join(d.path, name) }

func (d dir) write(name, text string) {
	must(d.t, os.MkdirAll(filepath.Dir(d.at(name)), 0o700))
	must(d.t, os.WriteFile(d.at(name), []byte(text), 0o600))
}

func (d dir) read(name string) string {
	text, err := os.ReadFile(d.at(name))
	must(d.t, err)
	return string(text)
}

func (d dir) edit(name, old, with string) { d.write(name, strings.Replace(d.read(name), old, with, 1)) }

func (d dir) link(name, target string) {
	must(d.t, os.RemoveAll(d.at(name)))
	if err := os.Symlink(target, d.at(name)); err != nil {
		d.t.Skip("cannot make a symbolic link:", err)
	}
}

func (d dir) sync(files []abi.ClientFile, beforeStep func() error) error {
	p, err := Open(d.t.Context(), d.path, "client")
	if err != nil {
		return err
	}
	defer p.Close()
	if beforeStep != nil {
		p.beforeStep = beforeStep
	}
	plan, err := p.Plan([]Binding{}, files)
	if err != nil {
		return err
	}
	return p.Apply(plan)
}

// tree gives each file's text, and if exact, each directory and each file's mode and time too.
func (d dir) tree(exact bool) map[string]string {
	tree := map[string]string{}
	must(d.t, fs.WalkDir(os.DirFS(d.path), ".", func(name string, entry fs.DirEntry, err error) error {
		must(d.t, err)
		info, err := entry.Info()
		switch regular := entry.Type().IsRegular(); {
		case regular && exact:
			tree[name] = fmt.Sprint(d.read(name), info.Mode(), info.ModTime())
		case regular:
			tree[name] = d.read(name)
		case exact:
			tree[name] = entry.Type().String()
		}
		return err
	}))
	return tree
}

func noWrite() error { return errors.New("there should be nothing to write") }

func TestSyncWritesWhatChangedAndNoMore(t *testing.T) {
	d := synced(t)
	must(t, os.Chmod(d.at("c/config.toml"), 0o660))
	d.write("c/config.toml", d.read("c/config.toml")+"[later]\nkey = nan")
	before := d.tree(true)
	must(t, d.sync(first, noWrite))
	same(t, d.tree(true), before)

	must(t, d.sync(second, nil))
	got := d.tree(false)
	delete(got, manifestFile)
	same(t, got, map[string]string{
		"c/kept": "kept\n", "c/changed": "two\n", "d/e/new": "new\n",
		"c/config.toml": usersConfig + begin + servers("b").Text + end + "[later]\nkey = nan",
	})
	same(t, d.tree(true)["c/kept"], before["c/kept"])
	if info, err := os.Stat(d.at("c/config.toml")); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o660 {
		t.Errorf("the config's mode has changed: %v, %v", info.Mode(), err)
	}

	must(t, d.sync(nil, nil))
	same(t, d.read("c/config.toml"), usersConfig+"[later]\nkey = nan")
	same(t, len(d.tree(false)), 2)
}

func TestSyncMendsWhatIsMissing(t *testing.T) {
	for _, name := range []string{"c/kept", manifestFile} {
		d := synced(t)
		want := d.tree(false)
		must(t, os.Remove(d.at(name)))
		must(t, d.sync(first, nil))
		same(t, d.tree(false), want)
	}
}

func TestASectionBeginsOnALineOfItsOwn(t *testing.T) {
	for text, want := range map[string]string{"": "", bom: bom, "a = 1": "a = 1\n", "# note": "# note\n"} {
		d := dir{t, t.TempDir()}
		d.write("c/config.toml", text)
		files := []abi.ClientFile{{Path: "c/config.toml", Comment: "#", Text: "[b]"}}
		must(t, d.sync(files, nil))
		same(t, d.read("c/config.toml"), want+begin+"[b]\n"+end)
		must(t, d.sync(files, noWrite))
	}
}

func TestACheckoutWithCRLFAndABOMIsLikeACleanOne(t *testing.T) {
	windows := func(text string) string { return bom + strings.ReplaceAll(text, "\n", "\r\n") }
	d := synced(t)
	for name, text := range d.tree(false) {
		d.write(name, windows(text))
	}
	must(t, d.sync(first, noWrite))
	must(t, d.sync(second, nil))
	same(t, d.read("c/changed"), "two\n")
	same(t, d.read("c/config.toml"), windows(usersConfig+begin+servers("b").Text+end))
	same(t, d.tree(false)["c/gone"], "")
}

func TestBlankSpaceThatAnEditorLeftIsNoEdit(t *testing.T) {
	d := synced(t)
	want := d.tree(false)
	d.write("c/kept", "kept")
	d.write("c/changed", "one \t\n  \n\n")
	d.edit("c/config.toml", "'h'\n", "'h' \n\n")
	must(t, d.sync(first, nil))
	same(t, d.tree(false), want)
}

func TestWhatStandsInTheWayStopsAllOfASync(t *testing.T) {
	const config = "c/config.toml"
	for _, c := range []struct {
		want    string
		prepare func(d dir)
		extra   abi.ClientFile
	}{
		{want: "c/changed has been edited", prepare: func(d dir) { d.write("c/changed", "mine") }},
		{want: "c/gone has been edited", prepare: func(d dir) { d.write("c/gone", "mine") }},
		{want: "d/e/new is not in the manifest", prepare: func(d dir) { d.write("d/e/new", "") }},
		{want: "d/e is not a directory", prepare: func(d dir) { d.write("d/e", "mine") }},
		{want: "d/e/new is not a plain file", prepare: func(d dir) { d.write("d/e/new/mine", "mine") }},
		{want: "d is a symbolic link", prepare: func(d dir) { d.link("d", "c") }},
		{want: "d is a symbolic link", prepare: func(d dir) { d.link("d", d.t.TempDir()) }},
		{want: "c/changed is a symbolic link", prepare: func(d dir) { d.link("c/changed", "absent") }},
		{want: ".holdfast-sync is a symbolic link", prepare: func(d dir) { d.link(".holdfast-sync", "c") }},

		{want: "section of c/config.toml has been edited", prepare: func(d dir) { d.edit(config, "'h'", "'mine'") }},
		{want: "once each", prepare: func(d dir) { d.edit(config, end, "") }},
		{want: "once each", prepare: func(d dir) { d.edit(config, begin, end+begin) }},
		{want: "is not valid TOML: line 2: ", prepare: func(d dir) { d.edit(config, "model =", "model") }},
		{want: "would not be valid TOML", prepare: func(d dir) { d.edit(config, "servers.mine", "servers.b") }},
		{want: "would not be valid TOML", prepare: func(d dir) { d.write(config, "servers = { mine = 1 }\n") }},
		{want: "move it above the section", prepare: func(d dir) { d.edit(config, end, end+"mine = 1\n") }},
		{want: "table that sync would remove", prepare: func(d dir) { d.edit(config, end, end+"[servers.a.tools]\nmine = 1\n") }},
		{want: "read-only", prepare: func(d dir) { must(d.t, os.Chmod(d.at(config), 0o400)) }},
		{want: "its own markers", extra: abi.ClientFile{Path: "x", Comment: "#", Text: end}},

		{want: "is damaged", prepare: func(d dir) { d.write(manifestFile, "<<<<<<< HEAD") }},
		{want: "is damaged", prepare: func(d dir) { d.write(manifestFile, "{}") }},
		{want: "upgrade", prepare: func(d dir) { d.edit(manifestFile, `"version": 1`, `"version": 2`) }},
		{want: "not one that sync gives", prepare: func(d dir) { d.edit(manifestFile, "[]", `[{"name": "holdfast-a]"}]`) }},
		{want: "is repeated", prepare: func(d dir) { d.edit(manifestFile, "[]", `[{"name": "holdfast-a"}, {"name": "holdfast-a"}]`) }},
		{want: "not a place in the project", prepare: func(d dir) { d.edit(manifestFile, "c/gone", "../gone") }},
		{want: "not a place in the project", extra: abi.ClientFile{Path: ".GIT/hooks/x"}},
		{want: "not a place in the project", extra: abi.ClientFile{Path: manifestFile}},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			d, files := synced(t), second
			if c.prepare != nil {
				c.prepare(d)
			} else {
				files = append([]abi.ClientFile{c.extra}, second...)
			}
			before := d.tree(true)
			if err := d.sync(files, noWrite); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
			same(t, d.tree(true), before)
		})
	}
}

func TestAFailureAtAnyStepChangesNothing(t *testing.T) {
	for _, d := range []dir{{t, t.TempDir()}, synced(t)} {
		before, full := d.tree(true), errors.New("the disk is full")
		for failAt := 1; ; failAt++ {
			step := 0
			err := d.sync(second, func() error {
				if step++; step == failAt {
					return full
				}
				return nil
			})
			if step < failAt {
				must(t, err)
				break
			}
			if !errors.Is(err, full) {
				t.Fatalf("step %d: got %v", failAt, err)
			}
			same(t, d.tree(true), before)
		}
		same(t, d.read("d/e/new"), "new\n")
	}
}

// A copy of the project, taken between two steps, is what a kill would leave.
func TestAnySyncCanFollowOneThatWasKilled(t *testing.T) {
	d := synced(t)
	wantFirst := d.tree(false)
	var remains []map[string]string
	must(t, d.sync(second, func() error {
		remains = append(remains, d.tree(false))
		return nil
	}))
	for _, tree := range remains {
		for _, next := range []struct {
			files []abi.ClientFile
			want  map[string]string
		}{{first, wantFirst}, {second, d.tree(false)}} {
			killed := dir{t, t.TempDir()}
			for name, text := range tree {
				killed.write(name, text)
			}
			must(t, killed.sync(next.files, nil))
			same(t, killed.tree(false), next.want)
		}
	}
}

func TestAnEditDuringASyncIsKept(t *testing.T) {
	d := synced(t)
	want := d.tree(false)
	want["c/gone"] = "mine"
	err := d.sync(second, func() error {
		d.write("c/gone", "mine")
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), "changed during the sync") {
		t.Errorf("got %v", err)
	}
	same(t, d.tree(false), want)
}

func TestASyncWaitsForAnother(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot lock a directory")
	}
	path := t.TempDir()
	p, err := Open(t.Context(), path, "client")
	must(t, err)
	defer p.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Open(ctx, path, "client"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
