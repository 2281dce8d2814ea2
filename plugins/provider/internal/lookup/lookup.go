// Package lookup is what the providers of remote agents share. Each of their
// requests gets one whole answer, and the host does all the retrying.
package lookup

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

// identityHeader is how another Holdfast says who it is, and is held to that.
const identityHeader = "holdfast-identity"

// A Step is the work on one event.
type Step struct {
	abi.Event
	Config gjson.Result

	// These last from step to step. Asked is the provider's name for the request in
	// progress, and Status and Identity are from the head of its answer.
	Asked, Status, Polls int64
	Cancelling, Answered int64
	Identity             string

	actions []abi.Action
}

// A Protocol is what is particular to one provider.
type Protocol interface {
	// Begin takes an identify, a start, a recover, a cancel or a timer.
	Begin(*Step)
	// Read takes the answer to the last request.
	Read(s *Step, body string)
}

// Run takes one step.
func Run(p Protocol, config string, in *abi.Step) (*abi.StepResult, error) {
	s := &Step{Event: in.Event, Config: gjson.Parse(config)}
	numbers := []*int64{&s.Asked, &s.Status, &s.Polls, &s.Cancelling, &s.Answered}
	if r := (&wire.Reader{Rest: in.State}); r.More() {
		if r.Numbers(numbers...); !r.Bad {
			s.Identity = r.Text()
		}
		if r.Bad {
			return nil, abi.Errorf(abi.Invalid, "the state is not one that this provider wrote")
		}
	}
	if s.Remote == nil {
		s.Remote = new(abi.RemoteCall)
	}
	switch kind := s.Kind; {
	case kind == abi.EventCancel:
		s.Cancelling = 1
		p.Begin(s)
	case kind == abi.EventIdentify, kind == abi.EventTimer, (kind == abi.EventStart || kind == abi.EventRecover) && s.Turn != nil:
		p.Begin(s)
	case kind == abi.EventResponse && s.Response != nil:
		s.Status, s.Identity = int64(s.Response.Status), s.Response.Header(identityHeader)
	case kind == abi.EventFrames && len(s.Frames) > 0:
		p.Read(s, string(s.Frames[0].Data))
	case kind == abi.EventEnd && s.Error != nil:
		s.Fail(abi.Unavailable, "the remote did not answer; check that it is running at the provider's url: "+s.Error.Message)
	case kind == abi.EventEnd:
		p.Read(s, "")
	default:
		return nil, abi.Errorf(abi.Unsupported, "the %q event is unknown, or lacks its data", kind)
	}
	return &abi.StepResult{State: wire.AppendString(wire.AppendNumbers(nil, numbers...), s.Identity), Actions: s.actions}, nil
}

// Do adds an action.
func (s *Step) Do(action abi.Action) { s.actions = append(s.actions, action) }

// Send sends a request, with the identity that it is meant for.
func (s *Step) Send(asked int64, r abi.HTTPRequest) {
	if len(r.Body) > 0 {
		r.Headers = append(r.Headers, abi.Header{Name: "Content-Type", Value: "application/json"})
	}
	if identity, ok := strings.CutPrefix(s.Remote.Identity, identityHeader+" "); ok {
		r.Headers = append(r.Headers, abi.Header{Name: identityHeader, Value: identity})
	}
	s.Asked, s.Status = asked, 0
	s.Do(abi.Action{Kind: abi.ActionRequest, Request: &r})
}

// Identify ends an identify. The header counts if it came, and otherwise the fallback does.
func (s *Step) Identify(fallback string, agent abi.Agent) {
	if s.Identity != "" {
		fallback = identityHeader + " " + s.Identity
	}
	s.Do(abi.Action{Kind: abi.ActionIdentify, Remote: &abi.Remote{Identity: fallback, Agent: agent}})
}

// Follows saves the remote run's id if it is new. It ends the session if the answer is about another run.
func (s *Step) Follows(id, data string) bool {
	switch saved := s.Remote.Checkpoint; {
	case id == "":
		s.Lose("the remote's answer names no run")
	case saved != nil && saved.RunID != id:
		s.Lose("the remote was asked about run " + saved.RunID + ", and answered about " + id)
	case saved == nil:
		s.Remote.Checkpoint = &abi.Checkpoint{RunID: id, Data: data}
		s.Do(abi.Action{Kind: abi.ActionCheckpoint, Checkpoint: s.Remote.Checkpoint})
		return true
	default:
		return true
	}
	return false
}

// End ends the session with how the remote run ended: "succeeded", "failed" or "cancelled".
func (s *Step) End(output, cause string, finish abi.Finish) {
	if s.Cancelling == 0 && output != "" {
		s.Do(abi.Action{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: output}}})
	}
	if s.Cancelling == 0 && finish.Outcome == "failed" {
		s.Fail(abi.Invalid, strings.TrimSuffix("the remote run failed: "+cause, ": "))
		return
	}
	s.Do(abi.Action{Kind: abi.ActionFinish, Finish: &finish})
}

// Ask passes the remote run's question on.
func (s *Step) Ask(id, text string) {
	if strings.TrimSpace(text) == "" {
		text = "The remote agent needs more input, and does not say what."
	}
	s.Do(abi.Action{Kind: abi.ActionAsk, Question: &abi.Question{ID: id, Text: text}})
}

// AskForAnother follows a refusal of the answer itself, which sending it again would not mend.
func (s *Step) AskForAnother(refusal string) {
	s.Ask(s.Remote.Answer.Question, "The remote agent's last question needs another answer, because "+refusal)
}

// Poll sleeps, longer each time, up to five seconds.
func (s *Step) Poll() {
	s.Polls++
	s.Do(abi.Action{Kind: abi.ActionSleep, Millis: min(int64(25)<<min(max(s.Polls, 0), 8), 5000)})
}

// Fail ends the session. See [abi.ActionIdentify] for what the code means.
func (s *Step) Fail(code abi.Code, message string) {
	s.Do(abi.Action{Kind: abi.ActionFail, Error: &abi.Error{Code: code, Message: message}})
}

// Lose says that nobody can tell what became of the remote run.
func (s *Step) Lose(message string) {
	s.Do(abi.Action{Kind: abi.ActionLost, Error: &abi.Error{Code: abi.Unavailable, Message: message}})
}

// Refusal words an answer that is no use. The remote's own words come last and whole, for the host to mask and shorten.
func (s *Step) Refusal(detail string) string {
	text := "the remote answered HTTP " + strconv.FormatInt(s.Status, 10)
	switch {
	case s.Status == 401 || s.Status == 403:
		text += " (check the provider's secret)"
	case s.Status/100 == 3:
		text += " (redirects are not followed, so set the provider's url to the final address)"
	}
	return strings.TrimSuffix(text+": "+detail, ": ")
}

// Transient reports whether the status means "not now".
func (s *Step) Transient() bool {
	return s.Status == 408 || s.Status == 409 || s.Status == 425 || s.Status == 429 || s.Status >= 500
}

// Task is the run's own, after the agent's instructions if it has any here.
func (s *Step) Task() string {
	var task strings.Builder
	for _, m := range s.Turn.Messages {
		if m.Role == abi.RoleUser {
			task.Reset()
			for _, part := range m.Parts {
				task.WriteString(part.Text)
			}
		}
	}
	if s.Turn.Instructions == "" {
		return task.String()
	}
	return s.Turn.Instructions + "\n\n" + task.String()
}

// Strings returns those of an array.
func Strings(array gjson.Result) (texts []string) {
	for _, item := range array.Array() {
		if item.Str != "" {
			texts = append(texts, item.Str)
		}
	}
	return texts
}
