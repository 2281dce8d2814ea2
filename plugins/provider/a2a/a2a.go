// Package a2a is the stock provider for an agent that speaks A2A 1.0 over JSON-RPC.
//
// It sends without blocking, so that the task's id is saved at once, and then
// polls, which every server supports.
package a2a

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
  "additionalProperties": false,
  "properties": {
    "path": {"type": "string", "pattern": "^/", "description": "Where JSON-RPC is served below the url, if not at the url itself."},
    "keyed": {"type": "boolean", "default": false, "description": "The server runs a messageId once, however often it is sent."}
  }
}`

// Plugin returns the provider "a2a".
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "a2a", Version: "1.0.0", ConfigSchema: configSchema, Features: []abi.Feature{abi.FeatureLookup}, Provider: provider{}}
}

// The requests.
const (
	card = iota + 1
	start
	startAgain
	read
	answer
	cancel
)

// The codes of A2A's errors.
const (
	invalidParams     = -32602
	taskNotFound      = -32001
	taskNotCancelable = -32002
	unsupported       = -32004
	wrongContent      = -32005
)

// pollsAfterAnswer gives a task about a minute to move on from a question.
const pollsAfterAnswer = 18

type provider struct{}

func (p provider) Step(call *guest.Call, in *abi.Step) (*abi.StepResult, error) {
	return lookup.Run(p, call.Config, in)
}

func (provider) Begin(s *lookup.Step) {
	switch known := s.Remote.Checkpoint != nil; {
	case s.Kind == abi.EventIdentify:
		s.Send(card, abi.HTTPRequest{Method: "GET", Path: "/.well-known/agent-card.json", Reads: true})
	case s.Kind == abi.EventCancel && known:
		callOnTask(s, cancel, "CancelTask")
	case known:
		callOnTask(s, read, "GetTask")
	case s.Kind == abi.EventStart:
		sendTask(s, start)
	case s.Kind == abi.EventRecover && s.Config.Get("keyed").Bool():
		sendTask(s, startAgain)
	default:
		s.Lose(startInDoubt(s))
	}
}

func startInDoubt(s *lookup.Step) string {
	return "the message may have reached the remote, but no task's id came back; look there for its messageId, " + s.Remote.Key
}

func call(s *lookup.Step, asked int64, method string, params *wire.JSON) {
	body := new(wire.JSON).Raw(`{"jsonrpc":"2.0","id":1,"method":`).Str(method).Raw(`,"params":`).Raw(string(params.Bytes)).Raw("}")
	s.Send(asked, abi.HTTPRequest{
		Method: "POST", Path: s.Config.Get("path").Str, Headers: []abi.Header{{Name: "A2A-Version", Value: "1.0"}}, Body: body.Bytes, Reads: asked == read,
	})
}

func callOnTask(s *lookup.Step, asked int64, method string) {
	params := new(wire.JSON).Raw(`{"id":`).Str(s.Remote.Checkpoint.RunID)
	if asked == read {
		params.Raw(`,"historyLength":0`)
	}
	call(s, asked, method, params.Raw("}"))
}

// message leaves the list of parts open.
func message(id, text string) *wire.JSON {
	return new(wire.JSON).Raw(`{"configuration":{"returnImmediately":true},"message":{"messageId":`).Str(id).
		Raw(`,"role":"ROLE_USER","parts":[{"text":`).Str(text).Raw("}")
}

func sendTask(s *lookup.Step, asked int64) {
	m := message(s.Remote.Key, s.Task())
	if s.Turn.Context != "" {
		m.Raw(`,{"data":`).Raw(s.Turn.Context).Raw("}")
	}
	if m.Raw("]"); s.Remote.Thread != "" {
		m.Raw(`,"contextId":`).Str(s.Remote.Thread)
	}
	if s.Remote.ConfirmWrites {
		m.Raw(`,"metadata":{"holdfast/confirm-writes":true}`)
	}
	call(s, asked, "SendMessage", m.Raw("}}"))
}

func sendAnswer(s *lookup.Step) {
	given, task := s.Remote.Answer, s.Remote.Checkpoint
	m := message(s.Remote.Key+"-"+given.Question, given.Text).Raw(`],"taskId":`).Str(task.RunID)
	if task.Data != "" {
		m.Raw(`,"contextId":`).Str(task.Data)
	}
	s.Answered = 1
	m.Raw(`,"metadata":{"holdfast/question":`).Str(given.Question).Raw("}")
	call(s, answer, "SendMessage", m.Raw("}}"))
}

func (provider) Read(s *lookup.Step, text string) {
	body := gjson.Parse(text)
	task := body.Get("result")
	if s.Asked != read && s.Asked != cancel {
		task = body.Get("result.task")
	}
	switch direct := body.Get("result.message"); {
	case s.Asked == card:
		identify(s, body, text)
	case s.Status/100 != 2 || !gjson.Valid(text) || !body.Get("result").IsObject():
		refused(s, body, text)
	case direct.IsObject() && (s.Asked == start || s.Asked == startAgain):
		s.End(textOf(direct), "", abi.Finish{Outcome: "succeeded"})
	case direct.IsObject() && s.Asked == answer:
		s.Poll()
	case s.Follows(task.Get("id").Str, task.Get("contextId").Str):
		follow(s, task)
	}
}

// identify has only the card to go by, unless the remote is a Holdfast. That is
// known even without one, since its runs outlast an agent that has gone.
func identify(s *lookup.Step, body gjson.Result, text string) {
	name, version := body.Get("name").Str, body.Get("version").Str
	switch {
	case s.Identity != "" || s.Status == 200 && name != "":
		agent := abi.Agent{Description: body.Get("description").Str, Capabilities: lookup.Strings(body.Get("skills.#.description"))}
		s.Identify("card "+name+" "+version, agent)
	case s.Transient():
		s.Fail(abi.Unavailable, s.Refusal(text))
	default:
		s.Fail(abi.Invalid, s.Refusal("that is no agent card; the provider's url must have /.well-known/agent-card.json below it"))
	}
}

func refused(s *lookup.Step, body gjson.Result, text string) {
	code := body.Get("error.code").Int()
	message := s.Refusal(cmp.Or(body.Get("error.message").Str, body.Get("detail").Str, text))
	if code != 0 && s.Status == 200 {
		message = strings.TrimSuffix("the remote answered error "+strconv.FormatInt(code, 10)+": "+body.Get("error.message").Str, ": ")
	}
	// A2A has no codes for these. A Holdfast looks for the messageId before it says one, so it has no task.
	own := body.Get("error.data.0.metadata.holdfast/code").Str
	noTask := own == "agent_unknown" || own == "agent_sealed" || own == "admission_refused"
	// Any other error, such as an internal one, leaves open whether the message was taken.
	rejected := s.Status/100 == 4 && !s.Transient() || code == -32700 || -32602 <= code && code <= -32600 || -32009 <= code && code <= -32001 && code != -32006
	switch {
	case s.Status == 412, code == taskNotFound && s.Remote.Checkpoint != nil:
		s.Lose(message)
	case s.Asked == cancel && code == taskNotCancelable, s.Asked == answer && code == unsupported:
		s.Poll() // it has most likely ended, which a read will show
	case s.Asked == answer && (s.Status == 413 || code == invalidParams || code == wrongContent):
		s.AskForAnother(message)
	case s.Asked == start && (rejected || noTask), s.Asked == startAgain && noTask:
		s.Fail(abi.Denied, message)
	case s.Asked == start && !s.Config.Get("keyed").Bool():
		s.Lose(startInDoubt(s) + "; " + message)
	case s.Asked == startAgain && rejected && code != 0:
		s.Lose(message)
	default:
		s.Fail(abi.Unavailable, message)
	}
}

func follow(s *lookup.Step, task gjson.Result) {
	status := task.Get("status")
	said := textOf(status.Get("message"))
	switch state := strings.TrimPrefix(status.Get("state").Str, "TASK_STATE_"); {
	case s.Asked == cancel:
		s.Poll()
	case state == "COMPLETED":
		s.End(cmp.Or(artifactsOf(task), said), "", abi.Finish{Outcome: "succeeded"})
	case state == "CANCELED":
		s.End(artifactsOf(task), "", abi.Finish{Outcome: "cancelled"})
	case state == "FAILED", state == "REJECTED":
		s.End(artifactsOf(task), said, abi.Finish{Outcome: "failed"})
	case state == "INPUT_REQUIRED" && s.Cancelling == 0:
		needsInput(s, cmp.Or(status.Get("message.messageId").Str, status.Get("timestamp").Str, said, "input"), said)
	default:
		s.Poll()
	}
}

func needsInput(s *lookup.Step, question, text string) {
	switch given := s.Remote.Answer; {
	case given == nil || given.Question != question:
		s.Ask(question, text)
	case s.Answered > pollsAfterAnswer:
		s.Ask(question, "The remote agent took the last answer, and still asks:\n\n"+text)
	case s.Answered != 0:
		s.Answered++
		s.Poll() // it has the answer, and has yet to move on
	case given.Sent && !s.Config.Get("keyed").Bool():
		// To send it again could answer the next question, so that is left to the user.
		s.Ask(question, "The last answer may not have reached the remote agent, which still asks:\n\n"+text)
	default:
		sendAnswer(s)
	}
}

func artifactsOf(task gjson.Result) string {
	var texts []string
	for _, artifact := range task.Get("artifacts").Array() {
		texts = append(texts, textOf(artifact))
	}
	return strings.Join(texts, "\n\n")
}

// textOf joins parts as they are, since a stream's pieces are often kept as parts. It says what it cannot show.
func textOf(holder gjson.Result) string {
	var text strings.Builder
	for _, part := range holder.Get("parts").Array() {
		other := cmp.Or(part.Get("data").Raw, part.Get("url").Str)
		if part.Get("raw").Exists() {
			other = "[a file, left out: " + cmp.Or(part.Get("filename").Str, part.Get("mediaType").Str, "it has no name") + "]"
		}
		if other != "" && text.Len() > 0 {
			text.WriteString("\n")
		}
		text.WriteString(part.Get("text").Str + other)
	}
	return text.String()
}
