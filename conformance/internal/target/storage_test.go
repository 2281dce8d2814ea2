//go:build unix

package target

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/conformance/internal/disk"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

const serverArgument = "-be-a-server"

// The habits that may follow it.
const (
	ignoresTerm = "ignores SIGTERM"
	mapsAFile   = "maps a file"
)

// TestMain lets the test binary be a server that adds a byte to a file at each
// start, and keeps the file open.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != serverArgument {
		os.Exit(m.Run())
	}
	if slices.Contains(os.Args, ignoresTerm) {
		signal.Ignore(syscall.SIGTERM)
	}
	if slices.Contains(os.Args, mapsAFile) {
		if err := storeInMapping(filepath.Join(os.Getenv(fixture.EnvDataDir), "mapped"), "unsynced"); err != nil {
			log.Fatal(err)
		}
	}
	f, err := os.OpenFile(filepath.Join(os.Getenv(fixture.EnvDataDir), "starts"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(f, "x")
	log.Fatal(http.ListenAndServe(os.Getenv(fixture.EnvListen), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { f.Name() })))
}

// storeInMapping leaves the text in a shared mapping, which it neither syncs nor ends.
func storeInMapping(path, text string) error {
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CREAT, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Ftruncate(fd, int64(len(text))); err != nil {
		return err
	}
	mapping, err := syscall.Mmap(fd, 0, len(text), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	copy(mapping, text)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a target that is closed at the end of the test, and must then be gone.
func open(t *testing.T, o Options) *Target {
	t.Helper()
	target, err := o.New(20*time.Second, timeline.New())
	must(t, err)
	t.Cleanup(func() {
		must(t, target.Close())
		if _, err := os.Stat(target.Dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the target's directory is left: %v", err)
		}
	})
	return target
}

func start(t *testing.T, target *Target) error {
	return target.Start(t.Context(), []string{os.Args[0], serverArgument}, nil)
}

func checkStored(t *testing.T, target *Target, want map[string][]byte) {
	t.Helper()
	got, err := target.Stored()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("got the error %v and (-want +got):\n%s", err, diff)
	}
}

func TestStorageLastsUntilAReset(t *testing.T) {
	for _, storage := range []string{"directory", "disk"} {
		t.Run(storage, func(t *testing.T) {
			if err := disk.Available(); storage == "disk" && err != nil && os.Getenv("CI") != "true" {
				t.Skip(err)
			}
			target := open(t, Options{Dump: `tr x y <"$CONFORM_DATA_DIR/starts"`})
			for round := range 2 {
				if round > 0 {
					must(t, target.Reset())
				}
				if storage == "disk" {
					_, err := target.MountDisk(1)
					must(t, err)
				}
				must(t, start(t, target))
				must(t, target.Kill(t.Context()))
				must(t, start(t, target))
				checkStored(t, target, map[string][]byte{"starts": []byte("xx"), dumpName: []byte("yy")})
				if _, err := target.MountDisk(1); err == nil {
					t.Error("a disk was mounted over storage in use")
				}
			}
		})
	}
}

func TestStoredSeesWhatIsOnlyInAMapping(t *testing.T) {
	if err := disk.Available(); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	target := open(t, Options{})
	_, err := target.MountDisk(1)
	must(t, err)
	must(t, target.Start(t.Context(), []string{os.Args[0], serverArgument, mapsAFile}, nil))
	checkStored(t, target, map[string][]byte{"starts": []byte("x"), "mapped": []byte("unsynced")})
}

func TestWhyThereIsNoDisk(t *testing.T) {
	for why, o := range map[string]Options{"--no-disk": {NoDisk: true}, "outside storage": {Reset: "true"}, "left out": {NoRestarts: true}} {
		if _, err := open(t, o).MountDisk(1); !errors.Is(err, ErrNoDisk) || !strings.Contains(err.Error(), why) {
			t.Errorf("got the error %v; want %q", err, why)
		}
	}
}

func TestOutsideStorage(t *testing.T) {
	t.Setenv("RESETS", filepath.Join(t.TempDir(), "resets"))
	target := open(t, Options{Reset: `echo "$CONFORM_PORT" >>"$RESETS"`, Dump: `cat "$RESETS"; echo noise >&2`})
	_, port, _ := strings.Cut(target.Address, ":")
	must(t, start(t, target))
	must(t, target.Kill(t.Context()))
	must(t, start(t, target))
	checkStored(t, target, map[string][]byte{"starts": []byte("xx"), dumpName: []byte(port + "\n")})
	must(t, target.Reset())
	checkStored(t, target, map[string][]byte{dumpName: []byte(port + "\n" + port + "\n")})

	if _, err := open(t, Options{Reset: "true"}).Stored(); err == nil || !strings.Contains(err.Error(), "--dump-command") {
		t.Errorf("storage that cannot be read gave the error %v", err)
	}
}

func TestACommandThatFails(t *testing.T) {
	for message, line := range map[string]string{
		"the reset command failed: exit status 9: no such database": "echo no such database >&2; exit 9",
		"the reset command failed: it did not finish within":        "sleep 600 & sleep 600",
	} {
		target := open(t, Options{Reset: line})
		if strings.HasPrefix(line, "sleep") {
			target.patience = 50 * time.Millisecond
		}
		if err := start(t, target); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got the error %v; want %q", err, message)
		}
	}
}

func TestAScriptWithWindowsLineEnds(t *testing.T) {
	script := filepath.Join(t.TempDir(), "run.sh")
	must(t, os.WriteFile(script, []byte("#!/bin/sh\r\n"), 0o700))
	if err := open(t, Options{}).Start(t.Context(), []string{script}, nil); err == nil || !strings.Contains(err.Error(), "LF line ends") {
		t.Errorf("got the error %v", err)
	}
}

func TestNoRestarts(t *testing.T) {
	target := open(t, Options{NoRestarts: true})
	must(t, start(t, target))
	must(t, target.Kill(t.Context()))
	if err := start(t, target); !errors.Is(err, ErrNoRestarts) {
		t.Errorf("a second start gave the error %v", err)
	}
}
