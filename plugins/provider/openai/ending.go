package openai

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

// readFinishReason trusts only the reasons that it knows. To guess that another
// means success could pass off half a reply as whole, or run half a tool call.
func (s *step) readFinishReason(reason string) {
	named := " (finish reason " + reason + ")"
	switch strings.ToLower(reason) {
	case "null": // the reply goes on
	case "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed",
		"tool_calls", "tool_call", "tool_use", "function_call":
		s.ending = max(s.ending, complete) // tool calls are known by their presence, not by the reason
	case "length", "model_length", "max_tokens", "max_output_tokens", "token_limit", "model_context_window_exceeded":
		s.ending = truncated
	case "insufficient_system_resource", "aborted", "network_error":
		s.retry("the server interrupted the reply"+named, "", "")
	case "content_filter", "content_filtered", "sensitive", "safety", "refusal":
		s.fail("the server's content filter stopped the reply"+named, "", "")
	case "error", "abort":
		s.fail("the server gave up on the reply"+named, "see the server's log", "")
	default:
		s.fail("the reply may be incomplete, as it has an unknown finish reason", "see the server's documentation", reason)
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
		s.readDone()
	}
}

// readDone handles a body that the server ended on purpose. Only now can a body
// with no choices be told from a stream that merely starts without any.
func (s *step) readDone() {
	if s.chunks != 1 || s.stray == "" {
		s.conclude("the model's stream ended with no finish reason")
		return
	}
	c := readComplaint(gjson.Parse(s.stray), s.stray)
	status, _ := strconv.ParseInt(c.code, 10, 64)
	s.fail(notCompletion, cmp.Or(c.remedy(status), checkURL), s.stray)
}

// conclude ends the attempt. Only a finish reason makes it a success, and after
// one, nothing can be missing but the usage.
func (s *step) conclude(otherwise string) {
	if s.ending == notEnded {
		s.retry(otherwise, "", s.stray)
		return
	}
	if s.textHalf != "" {
		s.text = append(s.text, "\uFFFD"...)
	}
	s.decide(abi.Action{Kind: abi.ActionFinish, Finish: &abi.Finish{
		Truncated: s.ending == truncated, InputTokens: s.inputTokens, OutputTokens: s.outputTokens,
	}})
}
