package outbound

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/plugins/provider/a2a"
)

// A scripted provider answers each kind of event in one way, and those of a response with nothing.
type scripted map[abi.EventKind][]abi.Action

func (s scripted) Step(_ *guest.Call, in *abi.Step) (*abi.StepResult, error) {
	actions, ok := s[in.Event.Kind]
	switch {
	case !ok && in.Event.Kind == abi.EventIdentify:
		actions = []abi.Action{{Kind: abi.ActionIdentify, Remote: new(abi.Remote)}}
	case !ok && in.Event.Kind == abi.EventCancel:
		actions = []abi.Action{{Kind: abi.ActionFinish}}
	}
	return &abi.StepResult{Actions: actions}, nil
}

func withProvider(t *testing.T, s scripted, test func(t *testing.T, p *pair, requests *atomic.Int64)) {
	synctest.Test(t, func(t *testing.T) {
		p, requests := newPair(t, link{guest.Plugin{Name: "scripted", Provider: s}, "http://b", ""}), new(atomic.Int64)
		p.between(func(r *http.Request) (*http.Response, error) {
			requests.Add(1)
			return respond(r, http.StatusOK, "")
		})
		test(t, p, requests)
	})
}

func request(reads bool) []abi.Action {
	return []abi.Action{{Kind: abi.ActionRequest, Request: &abi.HTTPRequest{Method: "POST", Reads: reads}}}
}

func checkpoint(id, data string) abi.Action {
	return abi.Action{Kind: abi.ActionCheckpoint, Checkpoint: &abi.Checkpoint{RunID: id, Data: data}}
}

func TestAProviderThatBreaksTheRulesFailsItsRun(t *testing.T) {
	finish := abi.Action{Kind: abi.ActionFinish}
	for mention, actions := range map[string][]abi.Action{
		"holds a secret":       {checkpoint("id", token), finish},
		"more than 4096 bytes": {checkpoint("id", strings.Repeat("x", 4096)), finish},
		"another remote run":   {checkpoint("id", ""), checkpoint("other", ""), finish},
		"has no run id":        {checkpoint("", ""), finish},
		"has no question":      {{Kind: abi.ActionAsk, Question: &abi.Question{ID: "q", Text: " "}}},
		"has no error message": {{Kind: abi.ActionLost}},
		"text or a question":   {{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartToolCall, Name: "ask_user"}}}, finish},
	} {
		withProvider(t, scripted{abi.EventStart: actions}, func(t *testing.T, p *pair, _ *atomic.Int64) {
			run := p.begin("far", "task")
			if failure(run).Code != api.CodePluginFailed {
				t.Fatalf("%s: got %+v", mention, run)
			}
			mentions(t, failure(run).Message, mention)
			if run.Remote != nil {
				equal(t, "after a cancel that read nothing", run.Remote.State, api.RemoteUnknown)
			}
		})
	}
}

func TestAnIdentifyCanOnlyRead(t *testing.T) {
	for mention, actions := range map[string][]abi.Action{
		"may only read":   request(false),
		"no run to save":  {checkpoint("id", "")},
		"holds no secret": {{Kind: abi.ActionIdentify, Remote: &abi.Remote{Identity: token}}},
		"with an identity": {
			{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: "text"}}}, {Kind: abi.ActionFinish},
		},
		"in time": {{Kind: abi.ActionDelta, Delta: &abi.Delta{Part: abi.Part{Kind: abi.PartText, Text: "some text. "}}}, {Kind: abi.ActionSleep, Millis: 60_000}},
	} {
		withProvider(t, scripted{abi.EventIdentify: actions}, func(t *testing.T, p *pair, requests *atomic.Int64) {
			_, err := p.a.submit(api.Submission{Agent: "far", Task: "task"})
			equal(t, mention, [2]any{api.CodeOf(err), requests.Load()}, [2]any{api.CodeAdmissionDeferred, int64(0)})
			mentions(t, err.Error(), mention)
		})
	}
}

func TestRequestsToARemoteAreBounded(t *testing.T) {
	withProvider(t, scripted{abi.EventStart: request(false), abi.EventEnd: request(false)}, func(t *testing.T, p *pair, requests *atomic.Int64) {
		run := p.a.after(time.Hour, p.begin("far", "task").ID)
		equal(t, "by the budget", [2]any{failure(run).Code, requests.Load()}, [2]any{api.CodeBudgetExhausted, int64(run.Budget.ModelCalls)})
	})
	withProvider(t, scripted{abi.EventStart: request(true), abi.EventEnd: request(true)}, func(t *testing.T, p *pair, requests *atomic.Int64) {
		id := p.begin("far", "task").ID
		if run := p.a.after(time.Minute, id); run.Usage.ModelCalls != 1 || requests.Load() > 620 {
			t.Errorf("%d reads in a minute, for %+v", requests.Load(), run.Usage)
		}
		p.link.url = "http://c"
		p.a.reload()
		equal(t, "once the service has changed", failure(p.a.after(time.Second, id)).Code, api.CodeEnvironmentChanged)
	})
}

func TestTheIdentityIsCheckedAgainBeforeEachChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, link{a2a.Plugin(), "http://b", `{"path":"/rpc"}`})
		var reads, sends atomic.Int64
		p.between(func(r *http.Request) (*http.Response, error) {
			const task = `{"id":"t","status":{"state":"TASK_STATE_INPUT_REQUIRED"}}`
			switch {
			case r.URL.Path != "/rpc": // The server is replaced just after the read that comes before the answer.
				return respond(r, 200, fmt.Sprintf(`{"name":"n","version":"%d"}`, reads.Load()))
			case strings.Contains(bodyOf(r), "GetTask"):
				reads.Add(1)
				return respond(r, 200, `{"result":`+task+`}`)
			}
			sends.Add(1)
			return respond(r, 200, `{"result":{"task":`+task+`}}`)
		})
		id := p.begin("far", "task").ID
		must(p.a.host.Answer(t.Context(), caller, id, api.Answer{Text: "yes"}))
		equal(t, "the state and the messages", [2]any{p.a.after(time.Minute, id).State, sends.Load()}, [2]any{api.Failed, int64(1)})
	})
}

func TestAllThatARemoteSaysIsRedacted(t *testing.T) {
	said := &abi.Error{Code: abi.Unavailable, Message: token}
	for _, action := range []abi.Action{
		{Kind: abi.ActionAsk, Question: &abi.Question{ID: token, Text: token}}, {Kind: abi.ActionLost, Error: said}, {Kind: abi.ActionFail, Error: said},
	} {
		s := scripted{abi.EventStart: {checkpoint("id", ""), action}, abi.EventRecover: {action}, abi.EventCancel: {{Kind: abi.ActionLost, Error: said}}}
		withProvider(t, s, func(t *testing.T, p *pair, _ *atomic.Int64) {
			var stored strings.Builder
			p.a.disk.Observe = func(txn abi.Txn) {
				for _, put := range txn.Puts {
					stored.Write(put.Value)
				}
			}
			id := p.a.after(time.Hour, p.begin("far", "task").ID).ID
			must(p.a.host.Cancel(t.Context(), caller, id))
			p.a.after(time.Minute, id)
			equal(t, string(action.Kind), [2]bool{strings.Contains(stored.String(), token), strings.Contains(stored.String(), "[REDACTED]")}, [2]bool{false, true})
		})
	}
}

// Any other A2A server has only its card to be known by, and need not honour a messageId.
func TestAnotherA2AServer(t *testing.T) {
	task := func(state, more string) string {
		return `{"id":"t","contextId":"c","status":{"state":"TASK_STATE_` + state + `","message":{"messageId":"m","parts":[{"text":"said"}]}}` + more + `}`
	}
	const artifacts = `,"artifacts":[{"parts":[{"text":"a"},{"text":"b"},{"data":{"n":1}}]},{"parts":[{"raw":"AA==","filename":"f.png"}]}]`
	for _, c := range []struct {
		sent, read, laterVersion string
		state                    api.State
		text                     string
	}{
		{`"result":{"message":{"parts":[{"text":"at once"}]}}`, "", "1", api.Succeeded, "at once"},
		{`"result":{"task":` + task("SUBMITTED", "") + `}`, `"result":` + task("COMPLETED", artifacts), "1", api.Succeeded, "ab\n{\"n\":1}\n\n[a file, left out: f.png]"},
		{`"result":{"task":` + task("COMPLETED", "") + `}`, "", "1", api.Succeeded, "said"},
		{`"result":{"task":` + task("REJECTED", "") + `}`, "", "1", api.Failed, "said"},
		{`"result":{"task":` + task("AUTH_REQUIRED", "") + `}`, `"result":` + task("INPUT_REQUIRED", ""), "1", api.Waiting, "said"},
		{`"error":{"code":-32005,"message":"no text"}`, "", "1", api.Failed, "no text"},
		{`"error":{"code":-32603,"message":"oops"}`, "", "1", api.Unknown, "error -32603: oops"},
		{`"result":{"task":` + task("WORKING", "") + `}`, `"error":{"code":-32001,"message":"gone"}`, "1", api.Unknown, "gone"},
		{`"result":{"task":` + task("WORKING", "") + `}`, `"error":{"code":-32001,"message":"gone"}`, "2", api.Failed, "not what the run was admitted with"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPair(t, link{a2a.Plugin(), "http://b", `{"path":"/rpc"}`})
			var sends atomic.Int64
			p.between(func(r *http.Request) (*http.Response, error) {
				switch {
				case r.URL.Path != "/rpc" && sends.Load() == 0:
					return respond(r, 200, `{"name":"n","version":"1"}`)
				case r.URL.Path != "/rpc":
					return respond(r, 200, `{"name":"n","version":"`+c.laterVersion+`"}`)
				case strings.Contains(bodyOf(r), "SendMessage"):
					sends.Add(1)
					return respond(r, 200, "{"+c.sent+"}")
				}
				return respond(r, 200, "{"+c.read+"}")
			})
			run := p.a.after(time.Minute, p.begin("far", "task").ID)
			equal(t, c.sent, [2]any{run.State, sends.Load()}, [2]any{c.state, int64(1)})
			switch {
			case run.Error != nil:
				mentions(t, failure(run).Message, c.text)
			case run.Question != nil:
				equal(t, "the question", run.Question.Text, c.text)
				// The server takes the answer with an internal error, so nobody knows whether it has it.
				c.sent = `"error":{"code":-32603}`
				must(p.a.host.Answer(t.Context(), caller, run.ID, api.Answer{Text: "yes"}))
				mentions(t, p.a.after(time.Minute, run.ID).Question.Text, "may not have reached")
				must(p.a.host.Answer(t.Context(), caller, run.ID, api.Answer{Text: "yes"}))
				synctest.Wait()
				p.a.restart()
				mentions(t, p.a.after(time.Minute, run.ID).Question.Text, "may not have reached")
				equal(t, "messages", sends.Load(), 3)
			case run.State == api.Unknown:
				mentions(t, run.Remote.Note, c.text)
			default:
				equal(t, "the output", run.Output, c.text)
			}
		})
	}
}

func TestAQuestionThatStandsAfterItsAnswerIsAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair(t, link{a2a.Plugin(), "http://b", `{"path":"/rpc"}`})
		var sends atomic.Int64
		p.between(func(r *http.Request) (*http.Response, error) {
			const task = `{"id":"t","status":{"state":"TASK_STATE_INPUT_REQUIRED","message":{"messageId":"m","parts":[{"text":"which?"}]}}}`
			switch {
			case r.URL.Path != "/rpc":
				return respond(r, 200, `{"name":"n","version":"1"}`)
			case strings.Contains(bodyOf(r), "GetTask"):
				return respond(r, 200, `{"result":`+task+`}`)
			}
			sends.Add(1)
			return respond(r, 200, `{"result":{"task":`+task+`}}`)
		})
		id := p.begin("far", "task").ID
		must(p.a.host.Answer(t.Context(), caller, id, api.Answer{Text: "neither"}))
		equal(t, "while the server may yet move on", p.a.after(30*time.Second, id).State, api.Running)
		run := p.a.after(time.Hour, id)
		if run.State != api.Waiting || sends.Load() != 2 {
			t.Fatalf("after %d messages, A has %+v", sends.Load(), run)
		}
		mentions(t, run.Question.Text, "still asks:\n\nwhich?")
	})
}
