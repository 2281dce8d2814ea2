package server

import (
	_ "embed"
	"io"
	"net/http"
	"strconv"
)

//go:generate go run ./openapigen

//go:embed openapi.json
var openAPI string

// describe serves the same document on every host, so it tells a stranger nothing of this one.
func describe(w http.ResponseWriter, _ *http.Request) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(openAPI)))
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Access-Control-Allow-Origin", "*")
	_, _ = io.WriteString(w, openAPI) // a client that has gone can ask again
}
