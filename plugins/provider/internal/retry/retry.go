// Package retry decides whether a provider tries a model call again, and when.
package retry

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// ConfigSchema is the schema of the config's member max_retries.
const ConfigSchema = `{"type": "integer", "minimum": 0, "maximum": 100, "default": 3}`

const (
	defaultRetries = 3
	// In milliseconds.
	firstBackOff  = 500
	maxBackOff    = 8_000
	maxRetryAfter = 60_000
)

// An Attempt is one request of a model call, and what its response's head said.
type Attempt struct {
	// Status is 0 until a response comes.
	Status int64

	retries int64 // before this attempt
	wait    int64 // milliseconds; 0 if the server named no time
	advice  int64 // the server's, on retrying: +1, -1, or 0 for none
}

// Next returns the attempt that follows this one.
func (a *Attempt) Next() Attempt { return Attempt{retries: a.retries} }

// Append packs the attempt into a provider's state.
func (a *Attempt) Append(b []byte) []byte {
	return wire.AppendNumbers(b, &a.Status, &a.retries, &a.wait, &a.advice)
}

// Read unpacks what Append wrote.
func (a *Attempt) Read(r *wire.Reader) {
	r.Numbers(&a.Status, &a.retries, &a.wait, &a.advice)
	r.Bad = r.Bad || a.retries < 0
}

// Accepted reports whether the status is 2xx.
func (a *Attempt) Accepted() bool { return a.Status/100 == 2 }

// ReadHead notes the status, and the advice that comes with a refusal.
func (a *Attempt) ReadHead(head *abi.Response) {
	header := func(name string) string {
		for _, h := range head.Headers {
			if h.Name == name {
				return h.Value
			}
		}
		return ""
	}
	a.Status = int64(head.Status)
	if a.Accepted() {
		return
	}
	switch header("x-should-retry") {
	case "true":
		a.advice = +1
	case "false":
		a.advice = -1
	}
	if millis, ok := parseWait(header("retry-after-ms")); ok {
		a.waitFor(millis)
	} else if seconds, ok := parseWait(header("retry-after")); ok {
		a.waitFor(seconds * 1000)
	} else if until, ok := parseDate(header("retry-after")); ok {
		now, ok := parseDate(header("date")) // the server's clock may not be ours
		if !ok {
			now = time.Now()
		}
		a.waitFor(float64(until.Sub(now).Milliseconds()))
	}
}

func (a *Attempt) waitFor(millis float64) {
	a.wait = int64(min(max(math.Ceil(millis), 1), maxRetryAfter))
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

// Refused answers a status that is not 2xx. A 429 is not retried if the account
// is out of funds, since no wait of a minute will mend that.
func (a *Attempt) Refused(config string, outOfFunds bool, remedy, detail string) abi.Action {
	what := "the model's server answered HTTP " + strconv.FormatInt(a.Status, 10)
	transient := a.Status == 408 || a.Status == 409 || a.Status >= 500 || a.Status == 429 && !outOfFunds
	if a.advice > 0 || a.advice == 0 && transient {
		return a.Retry(config, what, remedy, detail)
	}
	return a.Fail(what, remedy, detail)
}

// Unanswered answers a request that got no response.
func (a *Attempt) Unanswered(config string, why *abi.Error) abi.Action {
	return a.Retry(config, "the model's server did not answer", "check that it is running at the provider's url", why.Message)
}

// Retry sleeps before another attempt, or fails if the config allows no more.
func (a *Attempt) Retry(config, what, remedy, detail string) abi.Action {
	limit := int64(defaultRetries)
	if given := gjson.Get(config, "max_retries"); given.Exists() {
		limit = given.Int()
	}
	if a.retries >= limit {
		return a.Fail(what, remedy, detail)
	}
	wait := a.wait
	if wait == 0 {
		wait = min(int64(firstBackOff)<<min(a.retries, 16), maxBackOff)
		wait -= rand.Int64N(wait / 4)
	}
	a.retries++
	return abi.Action{Kind: abi.ActionSleep, Millis: wait}
}

// Fail puts the server's own words last and leaves them whole. The host shortens
// the message, after it has masked any secret in it.
func (a *Attempt) Fail(what, remedy, detail string) abi.Action {
	if a.retries > 0 {
		what = "after " + strconv.FormatInt(a.retries+1, 10) + " attempts, " + what
	}
	if remedy != "" {
		what += " (" + remedy + ")"
	}
	if detail != "" {
		what += ": " + detail
	}
	return abi.Action{Kind: abi.ActionFail, Error: &abi.Error{Code: abi.Unavailable, Message: what}}
}

// Remedy advises on a status that means the same at every service, and is
// otherwise empty.
func Remedy(status int64) string {
	switch {
	case status/100 == 3:
		return "redirects are not followed, so set the provider's url to the final address"
	case status == 401 || status == 403:
		return "check the provider's secret, and that it may use this model"
	case status == 402:
		return "the account is out of credit or quota"
	case status == 413:
		return "shorten the task, or use a model with a larger context"
	case status == 429:
		return "run fewer tasks at once, or raise max_retries"
	}
	return ""
}
