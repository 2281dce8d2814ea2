package server

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/jsonin"
)

// readJSON reads the body into v. An empty body counts as an empty object.
func (s *server) readJSON(r *http.Request, v any) error {
	body, err := readBody(r)
	if err != nil || len(body) == 0 {
		return err
	}
	return jsonin.Decode(body, s.Limits.JSONDepth, v)
}

// idempotencyKey returns the request's key, or "" if it has none. The header
// may hold it bare, or as a quoted string of RFC 8941.
func idempotencyKey(h http.Header) (string, error) {
	values := h.Values("Idempotency-Key")
	switch {
	case len(values) == 0:
		return "", nil
	case len(values) > 1:
		return "", api.Errorf(api.CodeInvalidRequest, "the request has more than one Idempotency-Key; send one")
	case !strings.HasPrefix(values[0], `"`):
		return values[0], nil
	}
	// Go's quoting is RFC 8941's for printable ASCII, and the round trip refuses any other escape.
	key, err := strconv.Unquote(values[0])
	if err != nil || strconv.Quote(key) != values[0] {
		return "", api.Errorf(api.CodeInvalidRequest, `a quoted Idempotency-Key must end with a quote, and may escape only \" and \\`)
	}
	return key, nil
}

func waitParam(r *http.Request) (time.Duration, error) {
	text := r.URL.Query().Get("wait")
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, api.Errorf(api.CodeInvalidRequest, "wait must be a duration with its unit, such as 30s")
	}
	return wait, nil
}

// count reads a whole number, which is 0 if text is empty.
func count(what, text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, api.Errorf(api.CodeInvalidRequest, "%s must be a whole number", what)
	}
	return n, nil
}
