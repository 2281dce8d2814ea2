package main

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
)

// releasesDir has a folder for each release, with what later ones are held to. docs/releases.md lists its files.
const releasesDir = "testdata/releases"

var recordIn = flag.String("record", "", "write a release's records into this `folder`, as .ci/record does")

// forEachRelease runs a subtest for each release's folder.
func forEachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	releases, err := os.ReadDir(releasesDir)
	if err != nil || len(releases) == 0 {
		t.Fatalf("no release is recorded in %s: %v", releasesDir, err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { test(t, filepath.Join(releasesDir, release.Name())) })
	}
}

// recording returns the folder to record in, and skips the test if there is none.
func recording(t *testing.T) string {
	t.Helper()
	if *recordIn == "" {
		t.Skip("only .ci/record runs it")
	}
	return *recordIn
}
