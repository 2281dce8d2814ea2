package mcp_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
)

// awkward is text that breaks JSON which is put together without care.
const awkward = "\"quoted\" \\ <é>\n\x00\u2028"

func decode(t *testing.T, config string, d abi.Decode) *abi.Decoded {
	t.Helper()
	decoded, err := mcp.Plugin().Adapter.Decode(&guest.Call{Config: config}, &d)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func encode(t *testing.T, e abi.Encode, structured any) *abi.ClientReply {
	t.Helper()
	reply, err := mcp.Plugin().Adapter.Encode(&guest.Call{}, &e)
	if err == nil {
		err = json.Unmarshal([]byte(reply.Structured), structured)
	}
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestCallsBecomeCommands(t *testing.T) {
	for _, c := range []struct {
		config string
		call   abi.ToolCall
		want   abi.Command
	}{
		{
			"", abi.ToolCall{Name: "run_agent", Arguments: `{"task":"a\u00e9\n","context":null,"confirm_writes":null}`},
			abi.Command{Kind: abi.CommandSubmit, Task: "aé\n", WaitMillis: 25_000},
		},
		{
			`{"wait_seconds":0.5}`,
			abi.ToolCall{Name: "run_agent", Arguments: `{"task":"a","context":{"n":9007199254740993},"confirm_writes":true}`, Meta: `{"holdfast/idempotency-key":"k"}`},
			abi.Command{Kind: abi.CommandSubmit, Key: "k", Task: "a", Context: `{"n":9007199254740993}`, ConfirmWrites: true, WaitMillis: 500},
		},
		{`{"wait_seconds":0}`, abi.ToolCall{Name: "resume_run", Arguments: `{"handle":"run_1"}`}, abi.Command{Kind: abi.CommandGet, RunID: "run_1"}},
		{
			`{"wait_seconds":0}`,
			abi.ToolCall{Name: "resume_run", Arguments: `{"handle":"run_1","question":"q","answer":"yes"}`, Meta: `{"holdfast/idempotency-key":"k"}`},
			abi.Command{Kind: abi.CommandAnswer, Key: "k", RunID: "run_1", Question: "q", Answer: "yes"},
		},
		{`{"wait_seconds":0}`, abi.ToolCall{Name: "recover_runs", Arguments: `{}`}, abi.Command{Kind: abi.CommandPending}},
	} {
		if diff := cmp.Diff(&abi.Decoded{Command: &c.want}, decode(t, c.config, abi.Decode{Call: &c.call})); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", c.call, diff)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ tool, arguments, meta, want string }{
		{"run_agent", `{}`, "", `"task" must be a string`},
		{"run_agent", `{"task":""}`, "", `"task" must be a string that is not empty`},
		{"run_agent", `{"task":7}`, "", `"task" must be a string`},
		{"run_agent", `{"task":"a","context":"{}"}`, "", `"context" must be an object`},
		{"run_agent", `{"task":"a","confirm_writes":"true"}`, "", `"confirm_writes" must be true or false`},
		{"run_agent", `{"task":"a","tenant":"b"}`, "", `takes no argument "tenant"`},
		{"run_agent", `{"task":"a","agent":"b"}`, "", `takes no argument "agent"`},
		{"run_agent", `{"task":"a","key":"b"}`, "", `takes no argument "key"`},
		{"run_agent", `{"task":"a"}`, `{"holdfast/idempotency-key":7}`, "in _meta must be a string"},
		{"run_agent", `{"task":"a"}`, `{"holdfast/idempotency-key":""}`, "in _meta must be a string"},
		{"resume_run", `{}`, "", `"handle" must be a string`},
		{"resume_run", `{"handle":"run_1","answer":"yes"}`, `{"holdfast/idempotency-key":7}`, "in _meta must be a string"},
		{"recover_runs", `{"handle":"run_1"}`, "", `takes no argument "handle"`},
		{"run", `{}`, "", "only the tools run_agent, resume_run and recover_runs"},
	} {
		got := decode(t, "", abi.Decode{Call: &abi.ToolCall{Name: c.tool, Arguments: c.arguments, Meta: c.meta}})
		if got.Command != nil || !got.Reply.IsError || !strings.Contains(got.Reply.Text, c.want) || !json.Valid([]byte(got.Reply.Structured)) {
			t.Errorf("%+v gave %+v and %+v", c, got.Command, got.Reply)
		}
	}
}

func TestSchemasSayWhatTheAgentNeeds(t *testing.T) {
	demanding := abi.Agent{Name: "clerk", RequiredContext: []string{"order", awkward}, NeedsConfirmation: true}
	whole := map[string]any{"order": 1, awkward: 2}
	for _, c := range []struct {
		agent     abi.Agent
		tool      int
		arguments map[string]any
		valid     bool
	}{
		{abi.Agent{}, 0, map[string]any{"task": "a"}, true},
		{abi.Agent{}, 0, map[string]any{"task": "a", "tenant": "b"}, false},
		{demanding, 0, map[string]any{"task": "a", "context": whole, "confirm_writes": true}, true},
		{demanding, 0, map[string]any{"task": "a", "context": whole}, false},
		{demanding, 0, map[string]any{"task": "a", "context": map[string]any{"order": 1}, "confirm_writes": true}, false},
		{demanding, 1, map[string]any{"handle": "run_1"}, true},
		{demanding, 1, map[string]any{}, false},
		{demanding, 2, map[string]any{}, true},
	} {
		tool := decode(t, "", abi.Decode{Agent: c.agent, ListTools: true}).Reply.Tools[c.tool]
		var schema jsonschema.Schema
		if err := json.Unmarshal([]byte(tool.Schema), &schema); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(c.arguments); (err == nil) != c.valid {
			t.Errorf("%s with %v: %v", tool.Name, c.arguments, err)
		}
	}
}

func TestTheDescriptionSaysWhatTheAgentIsFor(t *testing.T) {
	agent := abi.Agent{Name: "clerk", Description: "Counts stock.", Capabilities: []string{"counts", "prices"}, Exclusions: []string{"orders"}}
	got := decode(t, "", abi.Decode{Agent: agent, ListTools: true}).Reply.Tools[0].Description
	if want := "Counts stock.\nUse it for: counts; prices\nDo not use it for: orders"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRunsBecomeResults(t *testing.T) {
	problem := &abi.Problem{Code: "upstream_failed", Message: awkward}
	for _, c := range []struct {
		run     abi.Run
		isError bool
		mention string
	}{
		{abi.Run{State: "succeeded"}, false, awkward},
		{abi.Run{State: "failed", Error: problem}, true, "Its output so far:\n" + awkward},
		{abi.Run{State: "running"}, false, `resume_run with the handle "run_1"`},
		{abi.Run{State: "paused", Note: "why"}, false, "paused (why)"},
		{abi.Run{State: "unknown"}, false, "an operator"},
		{abi.Run{State: "a state of a newer host"}, false, "resume_run"},
	} {
		c.run.ID, c.run.Output = "run_1", awkward
		var got struct {
			Handle, State, Output string
			Error                 *abi.Problem
		}
		reply := encode(t, abi.Encode{Run: &c.run}, &got)
		if reply.IsError != c.isError || !strings.Contains(reply.Text, c.mention) || (reply.Text == awkward) != (c.run.State == "succeeded") {
			t.Errorf("%s gave %+v", c.run.State, reply)
		}
		if diff := cmp.Diff(c.run, abi.Run{ID: got.Handle, State: got.State, Output: got.Output, Error: got.Error, Note: c.run.Note}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.run.State, diff)
		}
	}
}

func TestListings(t *testing.T) {
	var got struct {
		Runs    []struct{ Handle, Task string }
		Omitted int
	}
	if encode(t, abi.Encode{}, &got); got.Runs == nil || len(got.Runs) > 0 {
		t.Errorf("an empty list is %+v", got)
	}
	reply := encode(t, abi.Encode{Runs: []abi.Run{{ID: "run_2", Task: awkward}, {ID: "run_1"}}, Omitted: 3}, &got)
	if len(got.Runs) != 2 || got.Runs[0].Handle != "run_2" || got.Runs[0].Task != awkward || got.Omitted != 3 {
		t.Errorf("got %+v", got)
	}
	// A task's own line ends must not pass for further runs.
	if lines := strings.Split(reply.Text, "\n"); len(lines) != 4 || !strings.HasPrefix(lines[3], "3 older") {
		t.Errorf("got %q", reply.Text)
	}
}

func TestAnUnknownOutcomePointsToRecovery(t *testing.T) {
	var got struct{ Error abi.Problem }
	reply := encode(t, abi.Encode{Problem: &abi.Problem{Code: "storage_failed", Message: awkward}}, &got)
	if !reply.IsError || !strings.Contains(reply.Text, "Call recover_runs") || got.Error.Message != awkward {
		t.Errorf("got %+v", reply)
	}
}

func TestTheStructuredContentSaysWhatToDoNext(t *testing.T) {
	for state, want := range map[string]bool{"running": true, "paused": true, "succeeded": false} {
		run := &abi.Run{ID: "run_1", State: state}
		reply := guest.Handle(&abi.Request{Op: abi.OpEncode, Plugin: "mcp", Encode: &abi.Encode{Run: run}}, nil, mcp.Plugin()).Encode
		if got := strings.Contains(reply.Structured, "Do not call run_agent again"); got != want || !json.Valid([]byte(reply.Structured)) {
			t.Errorf("%s: %s", state, reply.Structured)
		}
	}
}
