// Schemagen writes docs/abi.schema.json from the types and doc comments of package abi.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdfast/holdfast/internal/typeschema"
)

//go:generate go run .

const (
	sourceDir  = "../.."
	schemaFile = "../../../docs/abi.schema.json"
)

func main() {
	text, err := generate()
	if err == nil {
		err = os.WriteFile(schemaFile, text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generating the ABI's schema:", err)
		os.Exit(1)
	}
}

func generate() ([]byte, error) {
	source, err := typeschema.Parse(sourceDir, "#/$defs/")
	if err != nil {
		return nil, err
	}
	defs, err := source.Define(source.Exported()...)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(&jsonschema.Schema{
		Schema:  "https://json-schema.org/draft/2020-12/schema",
		Comment: "Generated from package abi. DO NOT EDIT.",
		Title:   "The messages between a Holdfast host and its plugins",
		Description: "Check a message against the definition Request, Reply, HostRequest or HostReply. " +
			"A description calls a field or a value by its name in Go, which is its title here.",
		Defs: defs,
	}, "", "  ")
	return append(text, '\n'), err
}
