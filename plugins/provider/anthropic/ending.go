package anthropic

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/retry"
)

const (
	noStopReason = "the model's stream ended with no stop reason"
	notMessage   = "the server's answer is not from the Messages API"
	checkURL     = "check the provider's url, which must not end in /v1"
)

// readStopReason trusts only the reasons that it knows. To guess that another
// means success could pass off half a reply as whole, or run half a tool call.
func (s *step) readStopReason(holder gjson.Result) {
	reason := holder.Get("stop_reason").Str
	named := " (stop reason " + reason + ")"
	switch reason {
	case "": // the reply goes on
	case "end_turn", "stop_sequence", "tool_use":
		s.ending = max(s.ending, complete)
	case "max_tokens", "model_context_window_exceeded":
		s.ending = truncated
	case "refusal":
		s.fail("the model refused to go on"+named, "", holder.Get("stop_details.explanation").Str)
	case "pause_turn":
		s.fail("the server paused in a tool of its own"+named, "such tools are not supported, so take them out of extra_body", "")
	case "schema_enforcement_failed":
		s.fail("the server could not hold the reply to its schema"+named, "", "")
	default:
		s.fail("the reply may be incomplete, as it has an unknown stop reason", "see the server's documentation", reason)
	}
}

func (s *step) readEnd(broken *abi.Error) {
	switch {
	case broken != nil && s.attempt.Status == 0:
		s.decide(s.attempt.Unanswered(s.config, broken))
	case !s.attempt.Accepted():
		s.refused("")
	case broken != nil:
		s.conclude("the model's stream broke: " + broken.Message)
	default:
		s.conclude(noStopReason)
	}
}

// conclude ends the attempt. Only a stop reason makes it a success.
func (s *step) conclude(otherwise string) {
	if s.ending == notEnded {
		s.retry(otherwise, "")
		return
	}
	s.emitReceipt()
	s.decide(abi.Action{Kind: abi.ActionFinish, Finish: &abi.Finish{
		Truncated: s.ending == truncated,
		// The API counts what it wrote to its cache, or read from it, apart from the rest.
		InputTokens: s.inputTokens + s.cacheWriteTokens + s.cacheReadTokens, OutputTokens: s.outputTokens,
	}})
}

// A complaint is what the server said went wrong.
type complaint struct {
	kind, message string
	spendLimit    bool
}

// readComplaint falls back on the text itself, which may be a proxy's.
func readComplaint(text string) complaint {
	body := gjson.Get(text, "error")
	return complaint{
		kind:       body.Get("type").Str,
		message:    cmp.Or(body.Get("message").Str, text),
		spendLimit: body.Get("details.error_code").Str == "enforced_spend_limit_reached",
	}
}

func (c complaint) remedy(status int64) string {
	switch {
	case c.spendLimit:
		return "the account has reached its spend limit"
	case status == 404 || status == 405:
		return checkURL + ", and the model's name"
	case status == 400 && strings.Contains(c.message, "prompt is too long"):
		status = 413
	}
	return retry.Remedy(status)
}

// refused handles a response whose status is not 2xx.
func (s *step) refused(body string) {
	c := readComplaint(body)
	if s.attempt.Status == 400 && s.replay == replayed && refusesThinking(c.message) {
		// No fingerprint shows that the host masked the text before a thought. The
		// sleep only brings the turn back.
		s.replay = withheld
		s.decide(abi.Action{Kind: abi.ActionSleep})
		return
	}
	s.decide(s.attempt.Refused(s.config, c.spendLimit, c.remedy(s.attempt.Status), c.message))
}

// failedInStream handles an error under HTTP 200. It retries the types that would
// have been retried under a status of their own.
func (s *step) failedInStream(body string) {
	c := readComplaint(body)
	what := "the model's server sent an error under HTTP " + strconv.FormatInt(s.attempt.Status, 10)
	switch {
	case c.kind == "overloaded_error", c.kind == "api_error", c.kind == "timeout_error", c.kind == "rate_limit_error" && !c.spendLimit:
		s.retry(what, c.message)
	default:
		s.fail(what, c.remedy(0), c.message)
	}
}

func (s *step) retry(what, detail string) {
	s.decide(s.attempt.Retry(s.config, what, "", detail))
}

func (s *step) fail(what, remedy, detail string) { s.decide(s.attempt.Fail(what, remedy, detail)) }
