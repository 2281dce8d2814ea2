package run

import (
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// Transcript returns the conversation of a run that has ended, as a later run
// of its thread sees it. Every call in it has a result. A run that never began
// has none, unless it was given its result after a restore. Opaque data is kept only if asked for.
func (s *State) Transcript(opaque bool) []abi.Message {
	if s.ModelCalls == 0 && !s.lapse.ended {
		return nil
	}
	messages := slices.Clone(s.History)
	messages[0].Context = s.Context
	if len(s.calls) > 0 {
		results := abi.Message{Role: abi.RoleTool}
		for _, c := range s.calls {
			results.Parts = append(results.Parts, c.lastResult())
		}
		messages = append(messages, results)
	}
	if ending := s.ending(); ending != "" {
		messages = append(messages, abi.Message{Role: abi.RoleAssistant, Parts: []abi.Part{{Kind: abi.PartText, Text: ending}}})
	}
	if !opaque {
		for i := range messages {
			messages[i].Parts = withoutOpaque(messages[i].Parts)
		}
	}
	return messages
}

// ending stands in for the reply that the model never wrote. Without it, a task
// that was cancelled would read as still to be done.
func (s *State) ending() string {
	switch {
	case s.State == api.Cancelled:
		return "[From the host: this task was cancelled here. Do not go on with it unless you are asked to.]"
	case s.State == api.Failed:
		return "[From the host: this task failed here, and was not finished.]"
	case s.lapse.ended:
		return "[From the host: this task was finished, but the record of how is lost. Its result was:]\n" + s.output()
	case s.lastWord != nil:
		return "[From the host: that result ended this task.]"
	}
	return ""
}

func (c *call) lastResult() abi.Part {
	if c.result != nil {
		return *c.result
	}
	text := "The run ended before this call was made."
	switch {
	case c.question != "":
		text = "The run ended before this question was answered."
	case c.inFlight || c.doubt:
		text = "The run ended with no result for this call, which may or may not have taken effect."
	}
	return abi.Part{Kind: abi.PartToolResult, CallID: c.part.CallID, Name: c.part.Name, Text: text, IsError: true}
}

func withoutOpaque(parts []abi.Part) (plain []abi.Part) {
	for _, p := range parts {
		if p.Opaque = nil; p.Kind != abi.PartOpaque {
			plain = append(plain, p)
		}
	}
	return plain
}
