package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/oci/testdata/registry"
)

func TestPushAndPull(t *testing.T) {
	t.Parallel()
	const wasm = "\x00asm\x01\x00\x00\x00"
	r, w := registry.Start(t, false), newWorkspace(t, `cache_dir = "cache"`)
	ref, hash := r.Ref("team/shout:1.0"), fmt.Sprintf("%x", sha256.Sum256([]byte(wasm)))
	w.write("built.wasm", wasm)

	pushed := decode[transfer](t, w.run("plugin", "push", "built.wasm", ref, "--json"))
	mentions(t, pushed.Ref, r.Ref("team/shout@sha256:"))
	mentions(t, w.run("plugin", "push", "built.wasm", ref), fmt.Sprintf("plugin = %q\nsha256 = %q\n", pushed.Ref, hash))
	w.start("plugin", "push", "absent.wasm", ref).exits(exitUsage, "absent.wasm")
	w.start("plugin", "push", "built.wasm", r.Ref("untagged")).exits(exitUsage, "no tag")

	// No refusal costs the user a file, or leaves one behind.
	w.write("shout.wasm", "mine")
	w.start("plugin", "pull", ref, "-o", "shout.wasm", "--sha256", strings.Repeat("0", 64)).exits(exitFailed, hash)
	w.start("plugin", "pull", ref, "-o", "shout.wasm", "--sha256", "").exits(exitUsage, "--sha256 is empty")
	w.start("plugin", "pull", ref, "-o", "cache").exits(exitUsage, "not a regular file")
	w.start("plugin", "pull", ref).exits(exitUsage, "-o shout.wasm")
	equal(t, "the user's file", w.read("shout.wasm"), "mine")
	if files, _ := os.ReadDir(w.dir); len(files) != 4 {
		t.Errorf("the directory holds %v", files)
	}

	mentions(t, w.run("plugin", "pull", ref, "-o", "shout.wasm", "--sha256", hash), hash)
	equal(t, "the pulled file", w.read("shout.wasm"), wasm)
	equal(t, "the pull", decode[transfer](t, w.run("plugin", "pull", pushed.Ref, "--json")),
		transfer{Ref: pushed.Ref, File: "shout.wasm", SHA256: hash, Size: len(wasm)})
}
