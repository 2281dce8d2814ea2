package openai

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
)

const (
	notCompletion = "the server's answer is not a chat completion"
	checkURL      = "check the provider's url, which usually ends in /v1"
)

// A complaint is what a server said went wrong.
type complaint struct{ message, code, kind string }

// readComplaint takes the error from under "error", where it is an object or a
// string, or else from the top level. The last resort is the text itself.
func readComplaint(body gjson.Result, text string) complaint {
	if body.IsArray() {
		body = body.Get("0")
	}
	if inner := body.Get("error"); inner.IsObject() {
		body = inner
	}
	return complaint{
		message: cmp.Or(body.Get("message").Str, body.Get("error").Str, body.Get("detail").Str, text),
		code:    body.Get("code").String(),
		kind:    body.Get("type").Str,
	}
}

func (c complaint) is(names ...string) bool {
	for _, name := range names {
		if c.code == name || c.kind == name {
			return true
		}
	}
	return false
}

func (c complaint) remedy(status int64) string {
	switch {
	case c.is("insufficient_quota"):
		status = 402
	case c.is("context_length_exceeded", "exceed_context_size_error"):
		status = 413
	case c.is("model_not_found"):
		return "check the model's name in the provider's config"
	case status == 404 || status == 405:
		return checkURL + ", and the model's name"
	case status == 400 && strings.Contains(c.message, "stream_options"):
		return "set extra_body.stream_options to false in the provider's config"
	}
	return retry.Remedy(status)
}

// refused handles a response whose status is not 2xx.
func (s *step) refused(body string) {
	c := readComplaint(gjson.Parse(body), body)
	s.decide(s.attempt.Refused(s.config, c.is("insufficient_quota"), c.remedy(s.attempt.Status), c.message))
}

// failedInStream handles an error under HTTP 200. A bare 500 or "server_error"
// is not retried, since servers also use those for faults that will recur.
func (s *step) failedInStream(body gjson.Result, text string) {
	c := readComplaint(body, text)
	what := "the model's server sent an error under HTTP " + strconv.FormatInt(s.attempt.Status, 10)
	status, _ := strconv.ParseInt(c.code, 10, 64) // some put a status there
	if !c.is("insufficient_quota") && c.is("408", "429", "502", "503", "504", "529",
		"rate_limit_exceeded", "rate_limit_error", "slow_down", "server_is_overloaded", "overloaded_error") {
		s.retry(what, c.remedy(status), c.message)
	} else {
		s.fail(what, c.remedy(status), c.message)
	}
}

func (s *step) retry(what, remedy, detail string) {
	s.decide(s.attempt.Retry(s.config, what, remedy, detail))
}

func (s *step) fail(what, remedy, detail string) { s.decide(s.attempt.Fail(what, remedy, detail)) }
