//go:build linux

package clustertest

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	runsFlag  = flag.Int("runs", 0, "the number of keyed runs; with CI=true the default is the short form")
	seedFlag  = flag.Uint64("seed", 1, "the seed of the requests and the faults")
	leaseFlag = flag.Duration("lease", time.Second, "limits.host_lease in the test")
)

const (
	shortRuns = 500
	// patience only turns a hang into a failure. No passing test waits for it.
	patience = 2 * time.Minute
)

var buildDir string

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "clustertest-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// build also fills the user's cache of compiled plugins, which three hosts would do three times.
var build = sync.OnceValue(func() error {
	for _, cmd := range []*exec.Cmd{exec.Command("go", "build", "-o", buildDir, ".."), holdfast(buildDir, "doctor")} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", cmd, err, out)
		}
	}
	return nil
})

// holdfast prepares a process that cannot outlive the test. Of the user's environment it gets only the way to that cache.
func holdfast(dir, command string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(buildDir, "holdfast"), command)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"HOME=" + os.Getenv("HOME"), "XDG_CACHE_HOME=" + os.Getenv("XDG_CACHE_HOME")}
	return cmd
}

func TestThreeHostsUnderFaults(t *testing.T) {
	runs := *runsFlag
	if runs == 0 {
		if os.Getenv("CI") != "true" {
			t.Skip("this takes most of a minute; set CI=true, or -runs")
		}
		runs = shortRuns
	}
	random := rand.New(rand.NewPCG(*seedFlag, 0))
	steps := schedule(random, runs)
	plan(random, steps, runs)

	// Takeovers count as crashes, and an unlucky run meets many.
	f := newFleet(t, "host_lease = \""+leaseFlag.String()+"\"\ncrashes = 1000", sealedAgents(steps)...)
	f.ledger.startAudit()
	began := time.Now()
	l := newLoad(f)
	d := driver{fleet: f, load: l}
	for _, s := range steps {
		d.play(s)
	}
	r := l.finish()
	r.strikes = d.strikes
	for _, h := range f.hosts {
		h.stop()
	}
	r.arrivals, r.commits = f.upstream.arrivals(), f.ledger.audit()
	t.Logf("seed %d, lease %v, %v of load and reading back\n%s", *seedFlag, *leaseFlag, time.Since(began).Round(time.Second), r.summary())

	for _, j := range judges {
		t.Run(j.name, func(t *testing.T) {
			objections := j.verdict(r)
			for _, o := range objections[:min(len(objections), 10)] {
				t.Error(o)
			}
			if len(objections) > 10 {
				t.Errorf("and %d more", len(objections)-10)
			}
		})
	}
}

// await polls for a condition. It is for the test's own goroutine.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if t.Failed() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
