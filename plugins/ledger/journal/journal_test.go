package journal

import (
	"fmt"
	"maps"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
)

// The key-value contract is tested through Wasm, in host/internal/ledger.

// A store is a journal on a disk.
type store struct {
	*disk
	plugin guest.Plugin
	config string
}

func on(d *disk) *store { return &store{disk: d, plugin: Plugin()} }

func (s *store) ask(req abi.Request) (*abi.Reply, error) {
	req.Plugin, req.Config = "journal", s.config
	reply := guest.Handle(&req, s.serve, s.plugin)
	if reply.Error != nil {
		return nil, reply.Error
	}
	return reply, nil
}

func (s *store) open() error {
	_, err := s.ask(abi.Request{Op: abi.OpOpen})
	return err
}

func (s *store) commit(txns ...abi.Txn) error {
	_, err := s.ask(abi.Request{Op: abi.OpCommit, Commit: &abi.Commit{Txns: txns}})
	return err
}

// contents gives each key's value and version, and under "version" the last given out.
func (s *store) contents(t *testing.T) map[string]string {
	t.Helper()
	reply, err := s.ask(abi.Request{Op: abi.OpScan, Scan: &abi.Scan{Limit: math.MaxInt}})
	must(t, err)
	all := map[string]string{"version": fmt.Sprint(s.state().version)}
	for _, e := range reply.Scan.Entries {
		all[string(e.Key)] = fmt.Sprintf("%s@%d", e.Value, e.Version)
	}
	return all
}

func (s *store) state() *state { return s.plugin.Ledger.(*ledger).state }

func opened(t *testing.T, d *disk) *store {
	t.Helper()
	s := on(d)
	must(t, s.open())
	return s
}

func put(key, value string) abi.Txn {
	return abi.Txn{Puts: []abi.Put{{Key: []byte(key), Value: []byte(value)}}}
}

func remove(key string) abi.Txn { return abi.Txn{Deletes: [][]byte{[]byte(key)}} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want an error with %q", err, mention)
	}
}

func wantSame(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("(-want +got)\n%s", cmp.Diff(want, got))
	}
}

// formatOne must never change: there are logs like it on disks.
const formatOne = "holdfast journal 1\n" +
	"cd1aaa30\tcommit\t0\n" +
	"7c4cc038\tput\t1\tgreeting\thello, world%0A\n" +
	"dfa3442f\tcommit\t1\n" +
	"e1dc91af\tdelete\tgreeting\n" +
	"a0ff3cf2\tcommit\t2\n"

func TestTheFormatIsAsDescribed(t *testing.T) {
	s := opened(t, newDisk(0))
	must(t, s.commit(put("greeting", "hello, world\n")))
	must(t, s.commit(remove("greeting")))
	wantSame(t, s.files(), map[string]string{"journal.log": formatOne, "acknowledged-2": ""})

	for file, indent := range map[string]string{"format.go": "//\t", "../../../docs/ledgers.md": ""} {
		text, err := os.ReadFile(file)
		must(t, err)
		for line := range strings.Lines(formatOne) {
			if !strings.Contains(string(text), indent+line) {
				t.Errorf("%s does not show the line %q", file, line)
			}
		}
	}
}

func TestEveryByteComesBack(t *testing.T) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	s := opened(t, newDisk(0))
	must(t, s.commit(put(string(all), string(all)), put("", ""), put("%", "%41"), put("\xff", "\xff")))
	wantSame(t, opened(t, s.disk).contents(t), s.contents(t))

	// The longest line that there can be.
	key, value := strings.Repeat("\n", maxKey), strings.Repeat("\t", maxValue)
	s.state().version = math.MaxUint64 - 1
	s.names[markName(math.MaxUint64-1)] = s.names[markName(4)]
	must(t, s.commit(put(key, value)))
	if e := opened(t, s.disk).state().index.find(key); e == nil || e.value != value {
		t.Error("the longest line did not come back")
	}
}

func TestCompactionBoundsTheLog(t *testing.T) {
	s := opened(t, newDisk(0))
	must(t, s.commit(put("kept", "1"), put("gone", "1")))
	value := strings.Repeat("v", 100<<10)
	for range 40 {
		must(t, s.commit(put("busy", value), remove("gone")))
		if size := len(s.names[logName].data); size > slack+3*len(value) {
			t.Fatalf("the log has grown to %d bytes", size)
		}
	}
	wantSame(t, opened(t, s.disk).contents(t), map[string]string{"version": "82", "kept": "1@1", "busy": value + "@81"})
}

func TestAFullJournal(t *testing.T) {
	s := on(newDisk(0))
	s.config = `{"max_mib": 1}`
	must(t, s.open())
	quarter := strings.Repeat("v", 256<<10-overhead-1)
	must(t, s.commit(put("a", quarter), put("b", quarter), put("c", quarter), put("d", quarter)))

	ops := s.ops
	wantError(t, s.commit(remove("absent"), put("e", "")), "1 MiB (ledger.config.max_mib)")
	if s.ops != ops || s.state().index.find("e") != nil {
		t.Error("a refused commit had some effect")
	}
	must(t, s.commit(put("a", quarter)))
	must(t, s.commit(remove("a"), put("e", "")))

	// Over a limit that has been lowered, it still opens and shrinks.
	s.config = `{"max_mib": 2}`
	must(t, s.open())
	must(t, s.commit(put("f", quarter), put("g", quarter), put("h", quarter)))
	s.config = `{"max_mib": 1}`
	must(t, s.open())
	wantError(t, s.commit(put("i", "")), "full")
	must(t, s.commit(remove("h")))
}

func TestAFullDiskCanBeRead(t *testing.T) {
	s := opened(t, newDisk(0))
	must(t, s.commit(put("a", "1")))
	want := s.contents(t)
	s.full = true
	wantError(t, s.commit(put("b", "2")), "the disk failed")
	s.mend()
	must(t, s.open())
	wantSame(t, s.contents(t), want)
}

func TestNothingIsAnsweredUnlessOpen(t *testing.T) {
	failed := opened(t, newDisk(0))
	failed.failIn(2)
	wantError(t, failed.commit(put("a", "1")), "the disk failed")
	failed.mend()
	for _, s := range []*store{on(newDisk(0)), failed} {
		for _, req := range []abi.Request{
			{Op: abi.OpGet, Get: new(abi.Get)}, {Op: abi.OpScan, Scan: &abi.Scan{Limit: 1}}, {Op: abi.OpCommit, Commit: new(abi.Commit)},
		} {
			_, err := s.ask(req)
			wantError(t, err, "not open")
		}
	}
}
