package openai

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// chat reads a request for a completion.
func (x *exchange) chat(r *abi.ClientRequest, waitMillis int64) (*abi.Command, *failure) {
	if r.NotJSON != "" {
		return nil, invalid(r.NotJSON)
	}
	body := gjson.ParseBytes(r.Body)
	for name, value := range body.ForEach {
		if why := objection(name.Str, value); why != "" && member.Given(value) {
			return nil, &failure{status: 400, code: "unsupported_parameter", param: name.Str, message: member.Quote(name.Str) + " is not supported, as " + why + "; leave it out"}
		}
	}

	var read member.Reader
	x.stream, x.wantsUsage = read.Flag(body, "stream"), read.Flag(read.Object(body, "stream_options"), "include_usage")
	c := &abi.Command{Agent: read.Text(body, "model"), Stream: x.stream, WaitMillis: waitMillis}
	read.Need(c.Agent != "", `the request needs a "model", which is an agent's name; GET `+modelsPath+` lists them`)
	confirmed, context := read.Flag(body, "confirm_writes"), read.Object(body, "context").Raw
	talk := readConversation(&read, body)
	if read.Mistake != "" {
		return nil, invalid(read.Mistake)
	}

	if c.RunID, c.Question = talk.asked(); c.RunID != "" {
		// A question takes one answer, so it is its own key. What the run
		// wrote before it asked is no part of the result.
		c.Kind, c.Key, c.Answer, x.keyed, x.holding = abi.CommandAnswer, c.Question, talk.last, true, true
		return c, nil
	}
	c.Kind, c.Task, c.Context, c.ConfirmWrites = abi.CommandSubmit, talk.task(), member.Merge(context, talk.context()), confirmed
	key := r.Header("idempotency-key")
	x.keyed = key != "" && key != `""`
	// No header of ours can stop an SDK from retrying after a lost connection, but it does say that it is.
	if retries := r.Header("x-stainless-retry-count"); !x.keyed && retries != "" && retries != "0" {
		return nil, &failure{status: 400, code: "key_required", message: "this is a retry with no Idempotency-Key, and the first attempt may have " +
			"begun a run; look for it with GET /v1/runs before you ask again, and send that header to make retries safe"}
	}
	return c, nil
}

// objection says why a setting cannot be honoured. It has none to a setting that
// only tunes a model, or to one whose value asks for nothing.
func objection(name string, value gjson.Result) string {
	idle := value.Type == gjson.False || value.Raw == "0" || value.Raw == `""` ||
		value.Type == gjson.JSON && strings.TrimSpace(value.Raw[1:len(value.Raw)-1]) == ""
	var why string
	switch name {
	case "model", "messages", "stream", "stream_options", "context", "confirm_writes",
		"temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty", "repetition_penalty",
		"max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity", "prediction", "parallel_tool_calls",
		"user", "safety_identifier", "metadata", "store", "service_tier", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options":
	case "tools", "functions", "tool_choice", "function_call":
		idle, why = idle || value.Str == "none" || value.Str == "auto", "an agent calls only the tools in its config"
	case "n":
		idle, why = value.Num == 1, "a run has one result"
	case "response_format":
		idle, why = value.Get("type").Str == "text", "an agent's result is free text"
	case "modalities":
		idle, why = idle || value.Get("#").Num == 1 && value.Get("0").Str == "text", "an agent's result is text"
	case "stop", "logprobs", "top_logprobs", "logit_bias":
		why = "only the agent's config reaches its model"
	default:
		idle, why = false, "it has no meaning for an agent"
	}
	if idle {
		return ""
	}
	return why
}
