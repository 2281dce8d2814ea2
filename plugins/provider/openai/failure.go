package openai

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

const (
	defaultRetries = 3
	// In milliseconds.
	firstBackOff  = 500
	maxBackOff    = 8_000
	maxRetryAfter = 60_000

	notCompletion = "the server's answer is not a chat completion"
	checkURL      = "check the provider's url, which usually ends in /v1"
)

func (s *step) readHead(head *abi.Response) {
	header := func(name string) string {
		for _, h := range head.Headers {
			if h.Name == name {
				return h.Value
			}
		}
		return ""
	}
	s.status = int64(head.Status)
	if s.status/100 == 2 {
		return
	}
	switch header("x-should-retry") {
	case "true":
		s.shouldRetry = +1
	case "false":
		s.shouldRetry = -1
	}
	if millis, ok := parseWait(header("retry-after-ms")); ok {
		s.waitFor(millis)
	} else if seconds, ok := parseWait(header("retry-after")); ok {
		s.waitFor(seconds * 1000)
	} else if until, ok := parseDate(header("retry-after")); ok {
		now, ok := parseDate(header("date")) // the server's clock may not be ours
		if !ok {
			now = time.Now()
		}
		s.waitFor(float64(until.Sub(now).Milliseconds()))
	}
}

func (s *step) waitFor(millis float64) {
	s.retryAfter = int64(min(max(math.Ceil(millis), 1), maxRetryAfter))
}

func parseWait(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= 0
}

func parseDate(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC1123, time.RFC850, time.ANSIC} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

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
	case c.is("insufficient_quota") || status == 402:
		return "the account is out of credit or quota"
	case c.is("context_length_exceeded", "exceed_context_size_error") || status == 413:
		return "shorten the task, or use a model with a larger context"
	case c.is("model_not_found"):
		return "check the model's name in the provider's config"
	case status == 401 || status == 403:
		return "check the provider's secret, and that it may use this model"
	case status == 404 || status == 405:
		return checkURL + ", and the model's name"
	case status/100 == 3:
		return "redirects are not followed, so set the provider's url to the final address"
	case status == 400 && strings.Contains(c.message, "stream_options"):
		return "set extra_body.stream_options to false in the provider's config"
	case status == 429:
		return "run fewer tasks at once, or raise max_retries"
	}
	return ""
}

// refused handles a response whose status is not 2xx.
func (s *step) refused(body string) {
	c := readComplaint(gjson.Parse(body), body)
	what := "the model's server answered HTTP " + strconv.FormatInt(s.status, 10)
	transient := s.status == 408 || s.status == 409 || s.status >= 500 || s.status == 429 && !c.is("insufficient_quota")
	if s.shouldRetry > 0 || s.shouldRetry == 0 && transient {
		s.retry(what, c.remedy(s.status), c.message)
	} else {
		s.fail(what, c.remedy(s.status), c.message)
	}
}

// failedInStream handles an error under HTTP 200. A bare 500 or "server_error"
// is not retried, since servers also use those for faults that will recur.
func (s *step) failedInStream(body gjson.Result, text string) {
	c := readComplaint(body, text)
	what := "the model's server sent an error under HTTP " + strconv.FormatInt(s.status, 10)
	status, _ := strconv.ParseInt(c.code, 10, 64) // some put a status there
	if !c.is("insufficient_quota") && c.is("408", "429", "502", "503", "504", "529",
		"rate_limit_exceeded", "rate_limit_error", "slow_down", "server_is_overloaded", "overloaded_error") {
		s.retry(what, c.remedy(status), c.message)
	} else {
		s.fail(what, c.remedy(status), c.message)
	}
}

// retry sleeps before another attempt, or fails if none is left.
func (s *step) retry(what, remedy, detail string) {
	limit := int64(defaultRetries)
	if given := gjson.Get(s.config, "max_retries"); given.Exists() {
		limit = given.Int()
	}
	if s.retries >= limit {
		s.fail(what, remedy, detail)
		return
	}
	wait := s.retryAfter
	if wait == 0 {
		wait = min(int64(firstBackOff)<<min(s.retries, 16), maxBackOff)
		wait -= rand.Int64N(wait / 4)
	}
	s.retries++
	s.decide(abi.Action{Kind: abi.ActionSleep, Millis: wait})
}

// fail puts the server's own words last and leaves them whole. The host shortens
// the message, after it has masked any secret in it.
func (s *step) fail(what, remedy, detail string) {
	if s.retries > 0 {
		what = "after " + strconv.FormatInt(s.retries+1, 10) + " attempts, " + what
	}
	if remedy != "" {
		what += " (" + remedy + ")"
	}
	if detail != "" {
		what += ": " + detail
	}
	s.decide(abi.Action{Kind: abi.ActionFail, Error: &abi.Error{Code: abi.Unavailable, Message: what}})
}
