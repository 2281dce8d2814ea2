// Package remote is the stock provider for an agent on a service that has
// Holdfast's own routes: a keyed start, a long-poll read and a cancel.
package remote

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/provider/internal/lookup"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

const configSchema = `{
  "type": "object",
  "required": ["agent"],
  "additionalProperties": false,
  "properties": {
    "agent": {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$", "description": "The agent's name on the remote."},
    "wait_seconds": {"type": "integer", "minimum": 1, "maximum": 3600, "default": 20, "description": "How long one read waits. Keep it under the provider's timeout."}
  }
}`

// Plugin returns the provider "remote".
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "remote", Version: "1.0.0", ConfigSchema: configSchema, Features: []abi.Feature{abi.FeatureLookup}, Provider: provider{}}
}

// The requests.
const (
	describe = iota + 1
	start
	find
	read
	answer
	cancel
)

type provider struct{}

func (p provider) Step(call *guest.Call, in *abi.Step) (*abi.StepResult, error) {
	return lookup.Run(p, call.Config, in)
}

func (provider) Begin(s *lookup.Step) {
	agent, known := s.Config.Get("agent").Str, s.Remote.Checkpoint != nil
	switch {
	case s.Kind == abi.EventIdentify:
		s.Send(describe, abi.HTTPRequest{Method: "GET", Path: "/v1/agents/" + agent, Reads: true})
	case s.Kind == abi.EventCancel && known:
		sendCancel(s)
	case s.Kind == abi.EventCancel:
		// To send the start again would find the run too, but might begin it.
		s.Send(find, abi.HTTPRequest{Method: "GET", Path: "/v1/runs?agent=" + agent + "&key=" + escape(s.Remote.Key), Reads: true})
	case known:
		s.Send(read, abi.HTTPRequest{Method: "GET", Path: runPath(s), Reads: true})
	case s.Turn != nil:
		sendStart(s, agent)
	}
}

func sendStart(s *lookup.Step, agent string) {
	body := new(wire.JSON).Raw(`{"agent":`).Str(agent).Raw(`,"task":`).Str(s.Task())
	if s.Turn.Context != "" {
		body.Raw(`,"context":`).Raw(s.Turn.Context)
	}
	if s.Remote.Thread != "" {
		body.Raw(`,"thread":`).Str(s.Remote.Thread)
	}
	if s.Remote.ConfirmWrites {
		body.Raw(`,"confirm_writes":true`)
	}
	key := []abi.Header{{Name: "Idempotency-Key", Value: s.Remote.Key}}
	s.Send(start, abi.HTTPRequest{Method: "POST", Path: "/v1/runs", Headers: key, Body: body.Raw("}").Bytes})
}

func sendCancel(s *lookup.Step) {
	s.Send(cancel, abi.HTTPRequest{Method: "POST", Path: runPath(s) + "/cancel"})
}

func (provider) Read(s *lookup.Step, text string) {
	body := gjson.Parse(text)
	switch {
	case s.Asked == describe:
		identify(s, body, text)
	case s.Status/100 != 2 || !gjson.Valid(text):
		refused(s, body, text)
	case s.Asked == find && !body.Get("runs.0").Exists():
		s.Fail(abi.Unavailable, "the remote has no run under the key, though its start may yet arrive")
	case s.Asked == find:
		if s.Follows(body.Get("runs.0.id").Str, "") {
			sendCancel(s)
		}
	case body.Get("agent").Str != s.Config.Get("agent").Str:
		s.Lose("the remote's answer is not about a run of agent " + s.Config.Get("agent").Str)
	case s.Follows(body.Get("id").Str, ""):
		follow(s, body)
	}
}

// identify takes the identity from any answer of its route, since runs outlast an agent that has gone.
func identify(s *lookup.Step, body gjson.Result, text string) {
	switch {
	case body.Get("code").Str == "not_found":
		s.Fail(abi.Invalid, s.Refusal("it has no such route; check the provider's url, which has no /v1"))
	case s.Identity != "":
		s.Identify("", abi.Agent{
			Description:  body.Get("description").Str,
			Capabilities: lookup.Strings(body.Get("capabilities")), Exclusions: lookup.Strings(body.Get("exclusions")),
		})
	case s.Transient():
		s.Fail(abi.Unavailable, s.Refusal(cmp.Or(body.Get("detail").Str, text)))
	case body.Get("code").Exists():
		s.Fail(abi.Denied, s.Refusal(body.Get("detail").Str))
	default:
		s.Fail(abi.Invalid, s.Refusal("it gave no Holdfast-Identity; check the provider's url, which has no /v1"))
	}
}

func refused(s *lookup.Step, body gjson.Result, text string) {
	code, message := body.Get("code").Str, s.Refusal(cmp.Or(body.Get("detail").Str, text))
	if s.Asked == answer && (s.Status == 413 || code == "invalid_request") {
		s.AskForAnother(message)
		return
	}
	switch code {
	case "environment_changed", "run_not_found", "run_expired", "record_damaged", "key_conflict":
		s.Lose(message)
		return
	case "wrong_state":
		if s.Asked == answer { // someone else has answered, or the run has ended
			s.Poll()
			return
		}
	// The remote looks for the key before it says any of these, so it has no run.
	case "agent_unknown", "agent_sealed", "admission_refused", "confirmation_required", "invalid_request", "too_large", "thread_not_found", "thread_archived":
		if s.Asked == start {
			if code == "confirmation_required" {
				message = "the remote agent can change things, so set writes = true on the agent here"
			}
			s.Fail(abi.Denied, message)
			return
		}
	}
	s.Fail(abi.Unavailable, message)
}

func follow(s *lookup.Step, run gjson.Result) {
	question, given := run.Get("question.id").Str, s.Remote.Answer
	switch state := run.Get("state").Str; {
	case run.Get("withheld").Bool():
		s.Fail(abi.Unavailable, "the remote does not let this token read the run")
	case s.Asked == cancel, state == "queued", state == "running":
		wait := strconv.FormatInt(cmp.Or(s.Config.Get("wait_seconds").Int(), 20), 10)
		s.Send(read, abi.HTTPRequest{Method: "GET", Path: runPath(s) + "?wait=" + wait + "s", Reads: true})
	case state == "succeeded", state == "failed", state == "cancelled":
		s.End(run.Get("output").Str, run.Get("error.message").Str, abi.Finish{
			Outcome: state, Truncated: run.Get("truncated").Bool(),
			InputTokens: run.Get("usage.input_tokens").Int(), OutputTokens: run.Get("usage.output_tokens").Int(),
		})
	case state != "waiting" || s.Cancelling != 0 || question == "":
		s.Poll() // only the remote's operator can move it on, and no read waits for that
	case given != nil && given.Question == question:
		body := new(wire.JSON).Raw(`{"question":`).Str(question).Raw(`,"answer":`).Str(given.Text).Raw("}")
		s.Send(answer, abi.HTTPRequest{Method: "POST", Path: runPath(s) + "/resume", Body: body.Bytes})
	default:
		s.Ask(question, run.Get("question.text").Str)
	}
}

func runPath(s *lookup.Step) string { return "/v1/runs/" + escape(s.Remote.Checkpoint.RunID) }

// escape keeps an id that the remote chose from becoming more of a path, or a query.
func escape(text string) string {
	const digits = "0123456789ABCDEF"
	var b strings.Builder
	for _, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-' {
			b.WriteByte(c)
		} else {
			b.Write([]byte{'%', digits[c>>4], digits[c&15]})
		}
	}
	return b.String()
}
