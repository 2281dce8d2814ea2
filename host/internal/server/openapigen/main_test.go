package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheDocumentIsCurrent(t *testing.T) {
	want, err := generate("..")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile("../" + documentFile); !bytes.Equal(got, want) {
		t.Error(`openapi.json is stale: run "go generate ./host/internal/server"`)
	}
}
