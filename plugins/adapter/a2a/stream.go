package a2a

import (
	"strconv"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// open begins a stream with the task as it stands.
func (x *exchange) open(run *abi.Run) *abi.ClientReply {
	x.task, x.context, x.working, x.hasText = run.ID, run.Thread, stateOf(run) == working, run.Output != ""
	return x.events([]abi.Frame{x.event("task", task(run, true), run.Output)})
}

// update goes on with a stream, or ends it if the outcome has the run.
func (x *exchange) update(e *abi.Encode) *abi.ClientReply {
	var frames []abi.Frame
	var text []byte
	var voided bool
	for _, event := range e.Events {
		switch event.Type {
		case "started":
			if !x.working {
				frames, x.working = append(frames, x.status(standing(&abi.Run{State: "running"}))), true
			}
		case "model_called", "text_voided":
			text, voided = nil, true
		case "text":
			text = append(text, event.Text...)
		}
	}
	// Voided output is replaced at once, even by nothing.
	if last := e.Run != nil; len(text) > 0 || x.hasText && (voided || last) {
		appends := x.hasText && !voided
		frames = append(frames, x.event("artifactUpdate", `{`+ids(x.task, x.context)+`,"artifact":`+artifact+
			`,"append":`+strconv.FormatBool(appends)+`,"lastChunk":`+strconv.FormatBool(last)+`}`, string(text)))
		x.hasText = appends || len(text) > 0
	}
	if e.Run != nil {
		frames = append(frames, x.status(standing(e.Run)))
	}
	return x.events(frames)
}

func (x *exchange) status(standing string) abi.Frame {
	return x.event("statusUpdate", `{`+ids(x.task, x.context)+`,`+standing+`}`, "")
}

func (x *exchange) event(name, value, output string) abi.Frame {
	return abi.Frame{Data: []byte(member.Fill(x.envelope("result", `{"`+name+`":`+value+`}`), output))}
}

func (x *exchange) events(frames []abi.Frame) *abi.ClientReply {
	return &abi.ClientReply{HTTP: &abi.ClientResponse{Events: frames}, State: x.pack()}
}
