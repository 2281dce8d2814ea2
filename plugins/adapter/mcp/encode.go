package mcp

import (
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

func (adapter) Encode(_ *guest.Call, e *abi.Encode) (*abi.ClientReply, error) {
	switch {
	case e.Problem != nil:
		return refusal(e.Problem), nil
	case e.Run != nil:
		return result(e.Run), nil
	}
	return listing(e.Runs, e.Omitted), nil
}

func refusal(p *abi.Problem) *abi.ClientReply {
	text, members := p.Message+" ("+p.Code+")", `"error":`+problemJSON(p)
	if p.Code == "storage_failed" {
		const next = "A run may have begun. Call " + recoverTool + " before you call " + runTool + " again."
		text, members = text+"\n"+next, members+`,"next":`+member.Quote(next)
	}
	return &abi.ClientReply{IsError: true, Text: text, Structured: "{" + members + "}"}
}

// result gives a successful run's text with nothing added, so that a relay can pass it on as it is.
func result(run *abi.Run) *abi.ClientReply {
	reply, members := new(abi.ClientReply), `"output":`+member.Quote(run.Output)
	resume := "call " + resumeTool + ` with the handle "` + run.ID + `". Do not call ` + runTool + " again."
	switch {
	case run.State == "succeeded":
		reply.Text = run.Output
	case run.Error != nil:
		reply.IsError = true
		reply.Text = "Run " + run.ID + " " + run.State + ": " + run.Error.Message + " (" + run.Error.Code + ")"
		if run.Output != "" {
			reply.Text += "\n\nIts output so far:\n" + run.Output
		}
	case run.Question != nil:
		reply.Text = "The agent has a question for the user:\n\n" + run.Question.Text + "\n\nPut it to the user, and do not answer it yourself. " +
			`Then, with their words as "answer" and "` + run.Question.ID + `" as "question", ` + resume
	case run.State == "unknown":
		reply.Text = "The run has stopped: one of its tool calls was sent, and no result came. Once an operator has resolved that, " + resume
	case run.State == "paused":
		reply.Text = "The run is paused (" + run.Note + "). Once it has been resumed, " + resume
	default:
		reply.Text = "The run is " + run.State + ". To get its result, " + resume
	}
	// Some clients show their model only the structured content.
	if run.State != "succeeded" && run.Error == nil {
		members += `,"next":` + member.Quote(reply.Text)
	}
	reply.Structured = runJSON(run, members)
	return reply
}

// listing never picks a run, not even the only one: only the caller knows which task it lost.
func listing(runs []abi.Run, omitted int) *abi.ClientReply {
	lines := []string{"These runs have results that you have not had. Find yours by its task, and call " + resumeTool + " with its handle."}
	if len(runs) == 0 {
		lines = []string{"You have no runs of this agent that are pending or uncollected."}
	}
	items := make([]string, len(runs))
	for i := range runs {
		run := &runs[i]
		items[i] = runJSON(run, `"task":`+member.Quote(run.Task))
		lines = append(lines, run.ID+" ("+run.State+", begun "+run.CreatedAt+"): "+member.Quote(run.Task))
	}
	if omitted > 0 {
		lines = append(lines, strconv.Itoa(omitted)+" older ones are left out.")
	}
	return &abi.ClientReply{
		Text:       strings.Join(lines, "\n"),
		Structured: `{"runs":` + member.Array(items) + `,"omitted":` + strconv.Itoa(omitted) + `}`,
	}
}

func runJSON(run *abi.Run, members string) string {
	if run.Error != nil {
		members += `,"error":` + problemJSON(run.Error)
	}
	if q := run.Question; q != nil {
		members += `,"question":{"id":` + member.Quote(q.ID) + `,"text":` + member.Quote(q.Text) + `}`
	}
	return `{"handle":` + member.Quote(run.ID) + `,"state":` + member.Quote(run.State) + `,"created_at":` + member.Quote(run.CreatedAt) + `,` + members + `}`
}

func problemJSON(p *abi.Problem) string {
	return `{"code":` + member.Quote(p.Code) + `,"message":` + member.Quote(p.Message) + `}`
}
