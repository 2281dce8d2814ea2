package journal

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/holdfast/holdfast/abi"
)

// sample returns a compacted log with two more records, of which the last starts
// at lastRecord, and what the journal held before and after that one.
func sample(t *testing.T) (log string, lastRecord int, before, after map[string]string) {
	s := opened(t, newDisk(0))
	must(t, s.commit(put("a", "1"), put("b", "\x00")))
	s.state().log.size = math.MaxInt32
	must(t, s.commit(put("c", "3")))
	must(t, s.commit(remove("a")))
	lastRecord, before = len(s.files()[logName]), s.contents(t)
	must(t, s.commit(put("d", strings.Repeat("4", 4*page)), put("e", "5")))
	return s.files()[logName], lastRecord, before, s.contents(t)
}

func wantRefusal(t *testing.T, files map[string]string, mention string) {
	t.Helper()
	d := diskWith(files)
	wantError(t, on(d).open(), mention)
	wantSame(t, d.files(), files)
}

// place names the line that holds an offset.
func place(log string, offset int) string {
	return fmt.Sprintf("at line %d, byte %d", 1+strings.Count(log[:offset], "\n"), 1+strings.LastIndex(log[:offset], "\n"))
}

func TestDamageToAnyAcknowledgedByteIsRefusedAndPlaced(t *testing.T) {
	log, _, _, _ := sample(t)
	refused := func(damaged string, offset int) {
		t.Helper()
		wantRefusal(t, map[string]string{logName: damaged, "acknowledged-6": ""}, place(log, offset))
	}
	for i := range len(log) {
		for bit := range 8 {
			refused(log[:i]+string([]byte{log[i] ^ 1<<bit})+log[i+1:], i)
		}
		refused(log[:i], i)
		refused(log[:i]+strings.Repeat("\x00", len(log)-i), i)
	}
	lines := slices.Collect(strings.Lines(log))
	for i := 1; i < len(lines); i++ {
		start := len(strings.Join(lines[:i], ""))
		refused(log[:start]+log[start+len(lines[i]):], start)
		refused(log[:start]+lines[i-1]+log[start:], start)
	}
}

func TestATornRecordIsCutWhicheverPagesItKept(t *testing.T) {
	log, lastRecord, before, after := sample(t)
	pages := (len(log) - lastRecord + page - 1) / page
	torn := []string{log[:lastRecord] + strings.Repeat("\x00", 2*maxLine)}
	for lost := 1; lost < 1<<pages; lost++ {
		text := []byte(log)
		for p := range pages {
			if from := lastRecord + p*page; lost>>p&1 == 1 {
				clear(text[from:min(from+page, len(text))])
			}
		}
		torn = append(torn, string(text))
	}
	for end := lastRecord + 1; end < len(log); end++ {
		torn = append(torn, log[:end])
	}
	for _, text := range torn {
		s := opened(t, diskWith(map[string]string{logName: text, "acknowledged-4": ""}))
		wantSame(t, s.contents(t), before)
		wantSame(t, s.files(), map[string]string{logName: log[:lastRecord], "acknowledged-4": ""})
		if want := fmt.Sprint("at byte ", lastRecord); len(s.log) != 1 || !strings.Contains(s.log[0], want) {
			t.Fatalf("it logged %q, want a line with %q", s.log, want)
		}
	}
	// A record that is whole is kept: on some systems the mark may lag.
	wantSame(t, opened(t, diskWith(map[string]string{logName: log, "acknowledged-4": ""})).contents(t), after)
}

func TestAFailedReadIsNotATornRecord(t *testing.T) {
	log, _, _, _ := sample(t)
	failing := io.MultiReader(strings.NewReader(log[:len(log)-1]), iotest.ErrReader(abi.Errorf(abi.Unavailable, "bad sector")))
	_, _, err := replay(bufio.NewReader(failing))
	wantError(t, err, "bad sector")
}

func TestDirectoriesPutTogetherByHand(t *testing.T) {
	log, lastRecord, _, after := sample(t)
	for mention, files := range map[string]map[string]string{
		"journal.log is missing":     {"acknowledged-0": ""},
		"holds data.bin":             {"data.bin": "another ledger's"},
		"format 2":                   {logName: "holdfast journal 2\nanything"},
		"is not a journal":           {logName: ""},
		"no acknowledged-VERSION":    {logName: log[:len(log)-1]},
		"version 6 was acknowledged": {logName: log[:lastRecord], "acknowledged-4": "", "acknowledged-6": ""},
	} {
		wantRefusal(t, files, mention)
	}
	for _, files := range []map[string]string{
		{logName: log},
		{logName: log, "acknowledged-4": "", "acknowledged-6": "", draftName: "half"},
	} {
		files["notes.txt"] = "mine"
		s := opened(t, diskWith(files))
		wantSame(t, s.contents(t), after)
		if names := slices.Sorted(maps.Keys(s.names)); !slices.Equal(names, []string{"acknowledged-6", logName, "notes.txt"}) {
			t.Errorf("the directory holds %v", names)
		}
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(formatOne)
	f.Add(header + "00000000\tput\t1\t%\t%4\n")
	f.Fuzz(func(t *testing.T, log string) {
		s, stop, err := replay(bufio.NewReader(strings.NewReader(log)))
		if err == nil && (s.log.offset > stop.offset || stop.offset > int64(len(log))) {
			t.Errorf("records end at %d and sound lines at %d, in %d bytes", s.log.offset, stop.offset, len(log))
		}
	})
}
