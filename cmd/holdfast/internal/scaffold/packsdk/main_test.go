package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheArchiveIsCurrent(t *testing.T) {
	want, err := pack()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../sdk_gen.txtar")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, want) {
		t.Error(`the scaffolds' copy of the SDK is stale: run "go generate ./cmd/holdfast/internal/scaffold"`)
	}
}
