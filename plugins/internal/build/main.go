// Build writes stock.wasm from the package ./bundle. It is run by
// "go generate ./plugins". One Go version gives the same bytes on any machine.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/plugins/internal/stamp"
)

func main() {
	if err := build("bundle", "stock.wasm"); err != nil {
		fmt.Fprintln(os.Stderr, "building stock.wasm:", err)
		os.Exit(1)
	}
}

func build(source, target string) error {
	// Taken first, so that an edit during the build leaves the result stale.
	section, err := stamp.Section(source)
	if err != nil {
		return err
	}

	// Beside the target, so that the rename is atomic.
	scratch, err := os.MkdirTemp(filepath.Dir(target), ".build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	built, err := filepath.Abs(filepath.Join(scratch, "module"))
	if err != nil {
		return err
	}

	err = stamp.Go(source, "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w -buildid=", "-o", built, ".").Run()
	if err != nil {
		return err
	}
	wasm, err := os.ReadFile(built)
	if err != nil {
		return err
	}
	stamped := built + ".wasm"
	if err := os.WriteFile(stamped, append(wasm, section...), 0o644); err != nil {
		return err
	}
	return os.Rename(stamped, target)
}
