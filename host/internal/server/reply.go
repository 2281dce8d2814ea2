package server

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/host/api"
)

// A problem is an error in the form of RFC 9457.
type problem struct {
	Type   string   `json:"type"`
	Title  string   `json:"title"`
	Status int      `json:"status"`
	Code   api.Code `json:"code"`
	Detail string   `json:"detail"`
	RunID  string   `json:"run_id,omitempty"`
}

// StatusOf gives the HTTP status of a refusal.
func StatusOf(code api.Code) int {
	switch code {
	case api.CodeInvalidRequest, api.CodeKeyRequired, api.CodeConfirmationRequired, api.CodeUnsupported:
		return http.StatusBadRequest
	case api.CodeUnauthenticated:
		return http.StatusUnauthorized
	case api.CodeForbidden, api.CodeAdmissionRefused:
		return http.StatusForbidden
	case api.CodeNotFound, api.CodeAgentUnknown, api.CodeRunNotFound, api.CodeThreadNotFound, api.CodePluginNotFound, api.CodeSecretNotFound:
		return http.StatusNotFound
	case api.CodeMethodNotAllowed:
		return http.StatusMethodNotAllowed
	case api.CodeNotSealable, api.CodeNameTaken, api.CodeWrongState, api.CodeThreadBusy, api.CodeThreadArchived, api.CodeBindingDraining, api.CodeVersionConflict:
		return http.StatusConflict
	case api.CodeEnvironmentChanged:
		return http.StatusPreconditionFailed
	case api.CodeAgentSealed, api.CodeRunExpired, api.CodeVaultShredded:
		return http.StatusGone
	case api.CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case api.CodeKeyConflict, api.CodePluginRejected:
		return http.StatusUnprocessableEntity
	case api.CodeOverloaded, api.CodeAdmissionDeferred:
		return http.StatusTooManyRequests
	case api.CodeUpstreamFailed:
		return http.StatusBadGateway
	case api.CodeKeysUnavailable, api.CodeStorageFailed, api.CodeShuttingDown, api.CodeStarting, api.CodeIssuerUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func problemOf(e *api.Error) problem {
	status := StatusOf(e.Code)
	return problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: e.Code, Detail: e.Message, RunID: e.RunID}
}

func writeProblem(w http.ResponseWriter, r *http.Request, e *api.Error) {
	exchangeOf(r).note(e.RunID, e.Code)
	p := problemOf(e)
	switch {
	case p.Status == http.StatusUnauthorized && w.Header().Get("WWW-Authenticate") == "":
		w.Header().Set("WWW-Authenticate", "Bearer")
	case p.Code == api.CodeThreadBusy: // the replyWriter sees to every 429 and 503
		w.Header().Set("Retry-After", "1")
	}
	write(w, p.Status, "application/problem+json", p)
}

func writeJSON(w http.ResponseWriter, status int, v any) { write(w, status, "application/json", v) }

func write(w http.ResponseWriter, status int, contentType string, v any) {
	body := append(encode(v), '\n')
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has gone can ask again
}

// encode cannot fail on the API's types once invalid UTF-8 is let through as U+FFFD.
func encode(v any) []byte {
	text, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	return text
}

// answer returns a function that sends a service call's result with status 200.
func answer[T any](w http.ResponseWriter) func(T, error) error {
	return func(v T, err error) error {
		if err == nil {
			writeJSON(w, http.StatusOK, v)
		}
		return err
	}
}

// answerCreated is [answer] for a call that makes something, unless it exists.
func answerCreated[T any](w http.ResponseWriter) func(v T, created bool, err error) error {
	return func(v T, created bool, err error) error {
		if err != nil || !created {
			return answer[T](w)(v, err)
		}
		writeJSON(w, http.StatusCreated, v)
		return nil
	}
}
