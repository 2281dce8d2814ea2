// Package stamp ties a built Wasm module to its sources. The compiler's output
// differs between Go versions, so comparing builds cannot show that a module is
// stale; comparing a digest of what went into them can.
package stamp

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const sectionName = "holdfast.sources"

// Go returns a go command that targets Wasm from dir, whatever build settings
// the user's environment holds.
func Go(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	// An empty GOFLAGS would fall back to the one saved by "go env -w".
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOWASM=")
	cmd.Stderr = os.Stderr
	return cmd
}

// Section returns a Wasm custom section, to be appended to the module built
// from the main package in dir. It holds a digest of the files that the build
// takes from that Go module, and of the versions of the other Go modules.
func Section(dir string) ([]byte, error) {
	inputs, err := inputs(dir)
	if err != nil {
		return nil, fmt.Errorf("listing the sources of %s: %w", dir, err)
	}
	slices.Sort(inputs)
	digest := sha256.Sum256([]byte(strings.Join(slices.Compact(inputs), "\n")))

	body := binary.AppendUvarint(nil, uint64(len(sectionName)))
	body = fmt.Appendf(body, "%s%x", sectionName, digest)
	const customSection = 0
	return append(binary.AppendUvarint([]byte{customSection}, uint64(len(body))), body...), nil
}

// inputs returns one line for each thing that the build depends on, other than
// the toolchain and its standard library.
func inputs(dir string) ([]string, error) {
	out, err := Go(dir, "list", "-deps", "-json=ImportPath,Dir,Module,GoFiles,SFiles,EmbedFiles", ".").Output()
	if err != nil {
		return nil, err
	}
	var lines []string
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var pkg struct {
			ImportPath, Dir             string
			GoFiles, SFiles, EmbedFiles []string
			Module                      *struct {
				Path, Version string
				Main          bool
			}
		}
		if err := dec.Decode(&pkg); err != nil {
			return nil, err
		}
		switch {
		case pkg.Module == nil: // the standard library
		case !pkg.Module.Main:
			lines = append(lines, pkg.Module.Path+"@"+pkg.Module.Version)
		default:
			for _, name := range slices.Concat(pkg.GoFiles, pkg.SFiles, pkg.EmbedFiles) {
				data, err := os.ReadFile(filepath.Join(pkg.Dir, name))
				if err != nil {
					return nil, err
				}
				lines = append(lines, fmt.Sprintf("%s/%s %x", pkg.ImportPath, name, sha256.Sum256(data)))
			}
		}
	}
	return lines, nil
}
