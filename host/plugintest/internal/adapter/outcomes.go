package adapter

import (
	"fmt"
	"net/http"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// oddText breaks JSON, events and markup that are put together without care.
const oddText = "\"}\\ \x00\r\n\ndata: <é> %s 🦀"

func sampleRun(run abi.Run) *abi.Run {
	run.ID, run.CreatedAt = "run_1", "2026-01-02T03:04:05Z"
	return &run
}

// outcomeOf gives a command the run, in the form that the command gets it.
func (w *World) outcomeOf(c *abi.Command, run abi.Run) abi.Encode {
	switch {
	case c == nil:
	case c.Kind == abi.CommandAgents:
		return abi.Encode{Agents: []abi.Agent{w.agent}}
	case c.Kind == abi.CommandPending:
		run.Task, run.Output, run.Question = "A task.", "", nil
		fallthrough
	case c.Kind == abi.CommandList:
		return abi.Encode{Runs: []abi.Run{run}}
	}
	return abi.Encode{Run: &run}
}

// everyOutcome repeats each request that gave a command, once for each way that it could end.
func (w *World) everyOutcome() error {
	problem := &abi.Problem{Code: "from_a_newer_host", Message: oddText, Status: http.StatusConflict}
	return w.each(func(x *exchange) error {
		if x.command == nil {
			return nil
		}
		ends := []abi.Encode{{Problem: problem}}
		for _, run := range []abi.Run{
			{State: string(api.Succeeded), Output: oddText, Truncated: true},
			{State: string(api.Failed), Error: &abi.Problem{Code: string(api.CodeUpstreamFailed), Message: oddText}},
			{State: string(api.Waiting), Question: &abi.Question{ID: "q", Text: oddText}},
			{State: "from_a_newer_host", Note: oddText},
		} {
			ends = append(ends, w.outcomeOf(x.command, *sampleRun(run)))
		}
		for _, end := range ends {
			err := w.repeat(x, end)
			if err == nil && x.command.Stream {
				err = w.repeat(x,
					abi.Encode{Run: sampleRun(abi.Run{State: string(api.Running)}), Agents: []abi.Agent{w.agent}, More: true},
					abi.Encode{Events: []abi.RunEvent{{Offset: 1, Type: "from_a_newer_host"}, {Offset: 2, Type: string(api.EventText), Text: oddText}}, More: true},
					end)
			}
			if err != nil {
				return fmt.Errorf("with the outcome %s: %w", describe(end), err)
			}
		}
		return nil
	})
}

func (w *World) repeat(x *exchange, outcomes ...abi.Encode) error {
	again, err := w.begin(x.name, x.request)
	for i := 0; err == nil && i < len(outcomes) && (i == 0 || again.streaming); i++ {
		err = w.encode(again, outcomes[i])
	}
	return err
}

func describe(outcome abi.Encode) string {
	switch {
	case outcome.Problem != nil:
		return "of a refusal"
	case outcome.Run != nil:
		return fmt.Sprintf("of a run in the state %q", outcome.Run.State)
	}
	return "of a list"
}
