package a2a

import (
	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

const (
	submitted = "TASK_STATE_SUBMITTED"
	working   = "TASK_STATE_WORKING"
)

// states pairs the states of runs and tasks that stand for each other. Any other run is working.
var states = [...]struct{ run, task string }{
	{"queued", submitted},
	{"waiting", "TASK_STATE_INPUT_REQUIRED"},
	{"succeeded", "TASK_STATE_COMPLETED"},
	{"failed", "TASK_STATE_FAILED"},
	{"cancelled", "TASK_STATE_CANCELED"},
}

func stateOf(run *abi.Run) string {
	for _, s := range states {
		if s.run == run.State {
			return s.task
		}
	}
	return working
}

// task has a hole for the output, if it shows any.
func task(run *abi.Run, withOutput bool) string {
	members := `"id":` + member.Quote(run.ID) + `,"contextId":` + member.Quote(run.Thread) + `,` + standing(run)
	if withOutput && run.Output != "" {
		members += `,"artifacts":[` + artifact + `]`
	}
	return `{` + members + `}`
}

const artifact = `{"artifactId":"output","parts":[{"text":` + member.Hole + `}]}`

// standing writes the status and the metadata, which a task and an update of it both have.
func standing(run *abi.Run) string {
	status := `"state":"` + stateOf(run) + `"`
	if run.UpdatedAt != "" {
		status += `,"timestamp":` + member.Quote(run.UpdatedAt)
	}
	if id, text := remark(run); text != "" {
		status += `,"message":{"messageId":` + member.Quote(id) + `,"role":"ROLE_AGENT",` + ids(run.ID, run.Thread) + `,"parts":[{"text":` + member.Quote(text) + `}]}`
	}
	metadata := `"` + stateKey + `":` + member.Quote(run.State)
	if run.Error != nil {
		metadata += `,"` + codeKey + `":` + member.Quote(run.Error.Code)
	}
	if run.Truncated {
		metadata += `,"` + truncatedKey + `":true`
	}
	return `"status":{` + status + `},"metadata":{` + metadata + `}`
}

// remark is the status message. A2A has no state for a task that waits for an
// operator: it has not ended, and no message of the client's would move it on.
func remark(run *abi.Run) (id, text string) {
	switch id = run.ID + "-" + run.State; {
	case run.Question != nil:
		return run.Question.ID, run.Question.Text
	case run.Error != nil:
		return id, run.Error.Message
	case run.State == "paused":
		return id, "The task is paused (" + run.Note + "), and goes on once it is resumed."
	case run.State == "unknown":
		return id, "One of the task's calls was sent, and no result came. It goes on once an operator has resolved that."
	}
	return "", ""
}

func ids(task, context string) string {
	return `"taskId":` + member.Quote(task) + `,"contextId":` + member.Quote(context)
}
