// Openapigen writes the server's openapi.json, from the table of operations here
// and the types and doc comments of package api.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

const documentFile = "openapi.json"

func main() {
	text, err := generate(".")
	if err == nil {
		err = os.WriteFile(documentFile, text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generating the OpenAPI document:", err)
		os.Exit(1)
	}
}

func generate(serverDir string) ([]byte, error) {
	doc := document{
		OpenAPI: "3.1.0",
		Info: info{
			Title: "Holdfast", Version: "1", Summary: "A host for durable AI-agent runs",
			Description: "The core routes. Adapters, such as /mcp, /a2a and /openai, speak their own protocols and are not described here.\n\n" +
				"A request's body may have no unknown or repeated member. A reply may gain members. " +
				"A description calls a member by its name in Go, which is its title here.",
		},
		// Relative to the document, so that it holds wherever an embedder mounts the handler.
		Servers:  []server{{URL: "."}},
		Security: []requirement{{"bearer": {}}},
		Paths:    map[string]map[string]operation{},
		Components: components{SecuritySchemes: map[string]securityScheme{"bearer": {
			Type: "http", Scheme: "bearer",
			Description: "A token of the host's config, or of its OAuth issuer. It has a tenant, and the role client, operator or admin.",
		}}},
	}
	for _, r := range routes() {
		r.addTo(&doc)
	}
	var err error
	if doc.Components.Schemas, err = schemas(filepath.Join(serverDir, "../../api")); err != nil {
		return nil, err
	}
	doc.Components.Responses = refusals(doc.Components.Schemas)
	// No operation has this status, which only a method that is not described gets.
	delete(doc.Components.Responses, responseName(http.StatusMethodNotAllowed))
	text, err := json.MarshalIndent(doc, "", "  ")
	return append(text, '\n'), err
}
