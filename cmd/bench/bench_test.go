package main

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestPercentile(t *testing.T) {
	for _, c := range []struct {
		values        []float64
		percent, want float64
	}{
		{[]float64{7}, 99, 7},
		{[]float64{9, 1, 5}, 50, 5},
		{[]float64{4, 1, 3, 2}, 50, 2.5},
		{[]float64{100, 0}, 99, 99},
		{[]float64{3, 1, 2}, 100, 3},
	} {
		if got := percentile(c.values, c.percent); got != c.want {
			t.Errorf("percentile(%v, %v) = %v, want %v", c.values, c.percent, got, c.want)
		}
	}
}

func TestTableJudgesOnlyWhatWasMeasured(t *testing.T) {
	b := new(bench)
	for _, rate := range []float64{5000, 3000, 4000} {
		b.results.add("peers", holdfastOnSQLite, sample{runsPerSecond, rate}, sample{medianLatency, 2})
	}
	b.results.add("peers", dbosOnSQLite, sample{runsPerSecond, 500}, sample{medianLatency, 1.6})
	b.results.add("peers", dbosOnPostgres, sample{runsPerSecond, 800})
	if verdicts := b.judge(); len(verdicts) != 1 || verdicts[0].Against != dbosOnSQLite {
		t.Errorf("with a peer missing, only the latency can be judged; got %v", verdicts)
	}
	b.results.add("peers", restateOnOne, sample{runsPerSecond, 1000})
	b.results.Targets = b.judge()
	table := b.results.markdown()
	for _, want := range []string{
		"| 4,000 | The best peer: 1,000 | 4.00 | at least 4 | yes |",
		"| 2 | DBOS, SQLite: 1.60 | 1.25 | at most 1 | **no** |",
		"| Holdfast, SQLite | 4,000 (3,000 to 5,000) | 2 (2 to 2) |",
		"| DBOS, PostgreSQL | 800 |  |",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
}

func TestASubjectThatFailsLosesItsFigures(t *testing.T) {
	b := &bench{options: options{repeats: 3, only: regexp.MustCompile("[ab]")}, scratch: t.TempDir()}
	var order string
	try := func(name string) trial {
		return trial{name, func(context.Context, *rig) ([]sample, error) {
			if order += name; order == "aba" {
				return nil, errors.New("a wrong reply")
			}
			return []sample{{runsPerSecond, 1}}, nil
		}}
	}
	b.interleave(t.Context(), row{trials: func(*bench) []trial { return []trial{try("a"), try("b"), try("c")} }})
	if subjects, _ := b.results.axes(""); order != "ababb" || !slices.Equal(subjects, []string{"b"}) || len(b.results.Failures) != 1 {
		t.Errorf("the order was %s, with figures for %v and the failures %v", order, subjects, b.results.Failures)
	}
}

func TestWrongRepliesAreRefused(t *testing.T) {
	var j job
	j.fill("test", 1)
	text := string(j.text[:])
	for _, c := range []struct {
		status        int
		state, output string
		replay, want  bool
	}{
		{http.StatusCreated, "succeeded", text, false, true},
		{http.StatusOK, "succeeded", text, true, true},
		{http.StatusCreated, "succeeded", text, true, false},
		{http.StatusOK, "succeeded", text, false, false},
		{http.StatusCreated, "running", text, false, false},
		{http.StatusCreated, "succeeded", text[1:], false, false},
	} {
		j.replay = c.replay
		body := fmt.Appendf(nil, `{"state":%q,"output":%q}`, c.state, c.output)
		if got := isEchoedRun(&j, &http.Response{StatusCode: c.status}, body); got != c.want {
			t.Errorf("%d, %s, %d bytes, replay %t: accepted is %t", c.status, c.state, len(c.output), c.replay, got)
		}
	}
}

func TestAReplayMustNotRunTheStep(t *testing.T) {
	steps := new(atomic.Int64)
	d := newDriver(engine{steps: steps, connect: func(context.Context, int) (caller, error) {
		return func(*job) error { steps.Add(1); return nil }, nil
	}})
	if _, err := d.drive(t.Context(), load{callers: 4, jobs: 10}); err != nil || d.done != 10 {
		t.Fatalf("%d jobs were done: %v", d.done, err)
	}
	if _, err := d.drive(t.Context(), load{callers: 4, jobs: 1, replay: true}); err == nil {
		t.Error("the step ran again, and that passed")
	}
}

func TestRestateGetsLoopbackAlone(t *testing.T) {
	interfaces := []net.Interface{{Name: "lo", Flags: net.FlagUp | net.FlagLoopback}, {Name: "tunl0"}}
	if err := checkOnlyLoopback(interfaces); err != nil {
		t.Error(err)
	}
	if checkOnlyLoopback(append(interfaces, net.Interface{Name: "eth0", Flags: net.FlagUp})) == nil {
		t.Error("a network was let through")
	}
}

// Restate is left out, since it takes root and a large download.
func TestEveryRowRuns(t *testing.T) {
	if os.Getenv("CI") != "true" {
		t.Skip("this builds Holdfast and needs PostgreSQL: set CI=true")
	}
	out := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", "run", ".", "-out", out, "-only", "holdfast|dbos, sqlite|echo|: 2|start|streams|steps|finished",
		"-repeats", "1", "-duration", "30ms", "-streams", "20", "-finished", "100", "-steps", "10").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var got results
	var chart struct {
		Labels []string `xml:"text"`
	}
	figures, figuresErr := os.ReadFile(filepath.Join(out, "results.json"))
	svg, svgErr := os.ReadFile(filepath.Join(out, "performance.svg"))
	if err := errors.Join(figuresErr, svgErr, json.Unmarshal(figures, &got), xml.Unmarshal(svg, &chart)); err != nil {
		t.Fatal(err)
	}
	for _, row := range allRows() {
		if subjects, _ := got.axes(row.name); len(subjects) == 0 {
			t.Errorf("the row %s has no figures", row.name)
		}
	}
	if f := got.find(streamsAtOnce(20), wholeAnswers); f == nil || f.Median != 20 {
		t.Errorf("whole answers: %+v", f)
	}
	if !slices.Contains(chart.Labels, holdfastOnSQLite) {
		t.Errorf("the chart's labels are %q", chart.Labels)
	}
}
