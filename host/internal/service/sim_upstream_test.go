package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
)

// model streams "x" pieces and ends with "done", so a right output is x*done.
func (s *sim) model(ctx context.Context, call effect.ModelCall) (effect.Reply, error) {
	s.with(func(j *judge) { j.modelCalled(call.Turn) })
	text := ""
	for {
		a, ok := s.await(ctx, &call.Turn, nil)
		if !ok {
			return effect.Reply{}, ctx.Err()
		}
		switch a.kind {
		case "text":
			if err := call.Progress.Text("x", 0); err != nil {
				return effect.Reply{}, err
			}
			text += "x"
		case "resend":
			if err := call.Progress.Resend(); err != nil {
				return effect.Reply{}, err
			}
			s.with(func(j *judge) { j.modelCalled(call.Turn) })
			text = ""
		case "fail":
			return effect.Reply{}, api.Errorf(api.CodeUpstreamFailed, "scripted")
		default:
			reply := effect.Reply{Tail: "done", Parts: []abi.Part{{Kind: abi.PartText, Text: text + "done"}}, OutputTokens: 1}
			for i, part := range a.calls {
				// The ids are the same in every reply, as some models make them.
				part.Kind, part.CallID = abi.PartToolCall, fmt.Sprint("call_", i)
				reply.Parts = append(reply.Parts, part)
			}
			return reply, nil
		}
	}
}

// tool returns its arguments, so that a result shows which call it belongs to.
func (s *sim) tool(ctx context.Context, name string, call effect.ToolCall) effect.ToolOutcome {
	s.with(func(j *judge) { j.toolCalled(name, call) })
	switch a, _ := s.await(ctx, nil, &call); a.kind {
	case "finish":
		return effect.ToolOutcome{Text: call.Arguments}
	case "unsent":
		s.with(func(j *judge) { j.arrivals[call.Key]-- })
		return effect.ToolOutcome{Fate: effect.NotSent, Text: "refused"}
	}
	return effect.ToolOutcome{Fate: effect.Lost, Text: "reset"}
}

// takeWaiting removes and returns one upstream call that its host still wants.
func (s *sim) takeWaiting() (call *upstreamCall) {
	s.with(func(*judge) {
		s.waiting = slices.DeleteFunc(s.waiting, func(c *upstreamCall) bool { return c.ctx.Err() != nil })
		if len(s.waiting) > 0 {
			i := s.rand.IntN(len(s.waiting))
			call = s.waiting[i]
			s.waiting = slices.Delete(s.waiting, i, i+1)
		}
	})
	return call
}

func (s *sim) randomAnswer(call *upstreamCall) answer {
	if call.tool != nil {
		return answer{kind: pick(s, "finish", "finish", "lost", "lost", "unsent")}
	}
	a := answer{kind: pick(s, "text", "text", "resend", "fail", "finish", "tools", "tools", "tools", "tools")}
	if a.kind == "tools" {
		for i := range 1 + s.rand.IntN(3) {
			tool := pick(s, "repeatable", "repeatable", "keyed", "keyed", "once", "once", "ask_user", "delegate", "delegate", "report_findings")
			a.calls = append(a.calls, toolCall(tool, fmt.Sprintf("%d.%d", len(s.trace), i), pick(s, "b", "c")))
		}
	}
	return a
}

// toolCall has a label in its arguments that no other call has. Only a delegation takes an agent.
func toolCall(tool, label, agent string) abi.Part {
	arguments := map[string]string{
		"ask_user":        `{"question":"LABEL"}`,
		"delegate":        `{"agent":"` + agent + `","task":"LABEL"}`,
		"report_findings": `{"findings":[{"type":"fact","summary":"LABEL"}]}`,
	}
	return abi.Part{Name: tool, Text: strings.ReplaceAll(cmp.Or(arguments[tool], `{"n":"LABEL"}`), "LABEL", label)}
}

// taskOf returns the run's own task, and where that is in the history.
func taskOf(turn *abi.Turn) (task string, at int) {
	for i, message := range turn.Messages {
		if message.Role == abi.RoleUser {
			task, at = message.Parts[0].Text, i
		}
	}
	return task, at
}

func pick[T any](s *sim, choices ...T) T { return choices[s.rand.IntN(len(choices))] }
