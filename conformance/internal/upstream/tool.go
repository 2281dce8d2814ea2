package upstream

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

// serveTool also serves the hooks, which are tools that take any request.
func (u *Upstream) serveTool(w http.ResponseWriter, r *http.Request, body []byte) {
	path, isHook := strings.CutPrefix(r.URL.Path, fixture.HookPath)
	bearer := u.credentials.expected(r, u.credentials.Tools)
	call := &Received{
		Party:  strings.TrimPrefix(path, "/"),
		Turn:   1,
		Key:    r.Header.Get("Idempotency-Key"),
		Text:   string(body),
		Raw:    raw(r, body, bearer),
		Bearer: bearer,
	}
	script := u.receive(call)
	err := checkPost(r, bearer)
	if err == nil && !isObject(call.Text) {
		err = errors.New("the body is not a JSON object")
	}
	if err != nil && !isHook {
		u.refuse(w, call, err)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for _, line := range script.linesFor(call.Turn, call.Try, "OK.") {
		if line.Action == Say {
			send(w, line.Value)
		} else if u.interfere(w, r, call, line) {
			return
		}
	}
}

// send writes text at once. Errors are dropped: targets are killed mid-answer.
func send(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}
