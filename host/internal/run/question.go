package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

func (st *step) ask(c call) {
	var args struct {
		Question string `json:"question"`
	}
	switch {
	case !st.arguments(c, &args):
	case strings.TrimSpace(args.Question) == "":
		st.emit(c.resultEvent("nothing was asked, because the question is empty", true))
	default:
		st.emit(Event{Type: api.EventAsked, Key: c.key, Tool: c.part.Name, Text: args.Question})
	}
}

// Answer answers a question of the run, or of one below it, and resumes the run if it is paused.
type Answer struct {
	// Question is empty for the one that the run shows.
	Question string
	Text, By string
	Masked   int
	// Receipt is set if the answer has an idempotency key.
	Receipt *Receipt
}

func (in Answer) apply(st *step) error {
	s := &st.State
	if i := slices.IndexFunc(s.Receipts, func(r Receipt) bool { return in.Receipt != nil && r.Key == in.Receipt.Key }); i >= 0 {
		if s.Receipts[i] == *in.Receipt {
			return nil
		}
		return &api.Error{Code: api.CodeKeyConflict, RunID: s.ID, Message: "this idempotency key was used for a different answer; use a new key"}
	}
	if s.State.Final() || in.Question == "" && s.State != api.Waiting {
		return st.wrongState("only a waiting run takes an answer")
	}
	id := cmp.Or(in.Question, s.showing.Key)
	for _, asker := range st.subtree() {
		if c := asker.State.findCall(id); c != nil && c.question != "" {
			if asker != st && in.Receipt != nil {
				st.emit(Event{Type: api.EventAnswered, Key: c.key, Tool: c.part.Name, Run: asker.State.ID, By: in.By, Receipt: in.Receipt})
			}
			asker.emit(Event{Type: api.EventAnswered, Key: c.key, Tool: c.part.Name, Text: in.Text, By: in.By, Masked: in.Masked, Receipt: in.Receipt})
			// A run that only waited goes on by itself, and a pause below it holds.
			if s.State == api.Paused {
				_ = Resume{By: in.By}.apply(st) // the answer stands, even if the run cannot go on yet
			}
			return nil
		}
	}
	return api.Errorf(api.CodeWrongState, "that question is not open, and may have its answer already; read the run for the one that it now asks")
}
