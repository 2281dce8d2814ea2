package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/effect"
)

// model streams "x" pieces and ends with "done", so a right output is x*done.
func (s *sim) model(ctx context.Context, call effect.ModelCall) (effect.Reply, error) {
	s.with(func(j *judge) { j.modelCalled(call.Turn) })
	text := ""
	for {
		a, ok := s.await(ctx, false)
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
			for i, tool := range a.tools {
				// The ids are the same in every reply, as some models make them.
				reply.Parts = append(reply.Parts, abi.Part{
					Kind: abi.PartToolCall, CallID: fmt.Sprint("call_", i), Name: tool, Text: fmt.Sprintf(`{"n":"%d.%d"}`, a.id, i),
				})
			}
			return reply, nil
		}
	}
}

// tool returns its arguments, so that a result shows which call it belongs to.
func (s *sim) tool(ctx context.Context, name string, call effect.ToolCall) effect.ToolOutcome {
	s.with(func(j *judge) { j.toolCalled(name, call) })
	switch a, _ := s.await(ctx, true); a.kind {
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
	if call.isTool {
		return answer{kind: pick(s, "finish", "finish", "lost", "lost", "unsent")}
	}
	a := answer{kind: pick(s, "text", "text", "resend", "fail", "finish", "tools", "tools", "tools", "tools"), id: len(s.trace)}
	if a.kind == "tools" {
		for range 1 + s.rand.IntN(3) {
			a.tools = append(a.tools, pick(s, "repeatable", "keyed", "once"))
		}
	}
	return a
}

func pick[T any](s *sim, choices ...T) T { return choices[s.rand.IntN(len(choices))] }
