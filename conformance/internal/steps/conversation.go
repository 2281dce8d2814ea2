package steps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/timeline"
	"github.com/holdfast/holdfast/conformance/internal/upstream"
)

// lastCall returns a party's last call, or the last for a task if one is given.
func (w *World) lastCall(party, task string) (upstream.Received, error) {
	calls := w.callsFor(party, task)
	if len(calls) == 0 {
		return upstream.Received{}, fmt.Errorf("%s has received no call%s", party, forTask(task))
	}
	return calls[len(calls)-1], nil
}

func forTask(task string) string {
	if task == "" {
		return ""
	}
	return fmt.Sprintf(" for %q", task)
}

func (w *World) lastCallSays(party, task, verb, text string) error {
	last, err := w.lastCall(party, task)
	if err != nil {
		return err
	}
	return w.checkText("the last call to "+party+forTask(task), last.Text, verb, text)
}

// checkText checks that what has the text, or under the verb "lacks" that it has not.
func (w *World) checkText(what, has, verb, text string) error {
	if err := w.expand(&text); err != nil {
		return err
	}
	switch found := strings.Contains(has, text); {
	case verb == "lacks" && found:
		return fmt.Errorf("%s must not contain %q; it holds %q", what, text, timeline.Clip(has))
	case verb != "lacks" && !found:
		return fmt.Errorf("%s lacks %q; it holds %q", what, text, timeline.Clip(has))
	}
	return nil
}

// conversationIs compares the messages, but for the instructions, with the rows.
func (w *World) conversationIs(task string, table *godog.Table) error {
	rows, err := w.rows(table)
	if err != nil {
		return err
	}
	last, err := w.lastCall(upstream.Model, task)
	if err != nil {
		return err
	}
	var got []upstream.Message
	for _, m := range last.Messages {
		switch n := len(got); {
		case m.Role == "system":
		case m.Role == "user" && n > 0 && got[n-1].Role == "user":
			got[n-1].Text += "\n" + m.Text // a server may join these, or not
		default:
			got = append(got, m)
		}
	}
	if fitsRows(got, rows) {
		return nil
	}
	var lines strings.Builder
	for _, m := range got {
		fmt.Fprintf(&lines, "\n%s: %q", m.Role, timeline.Clip(m.Text))
	}
	return fmt.Errorf("the last call to the model%s has another conversation:%s", forTask(task), lines.String())
}

func fitsRows(messages []upstream.Message, rows []map[string]string) bool {
	for _, row := range rows {
		role, optional := strings.CutSuffix(row["role"], ", if any")
		if len(messages) > 0 && messages[0].Role == role && strings.Contains(messages[0].Text, row["contains"]) {
			messages = messages[1:]
		} else if !optional {
			return false
		}
	}
	return len(messages) == 0
}

func (w *World) offered(task, present, absent string) error {
	last, err := w.lastCall(upstream.Model, task)
	if err != nil {
		return err
	}
	for tool := range strings.SplitSeq(present, ", ") {
		if !slices.Contains(last.Tools, tool) {
			return fmt.Errorf("the model is not offered %q%s, but only %q", tool, forTask(task), last.Tools)
		}
	}
	for tool := range strings.SplitSeq(absent, ", ") {
		if slices.Contains(last.Tools, tool) {
			return fmt.Errorf("the model must not be offered %q%s, but is offered %q", tool, forTask(task), last.Tools)
		}
	}
	return nil
}

func (w *World) compareInstructions(relation, first, second string) error {
	var texts [2]string
	for i, task := range []string{first, second} {
		last, err := w.lastCall(upstream.Model, task)
		if err != nil {
			return err
		}
		for _, m := range last.Messages {
			if m.Role == "system" {
				texts[i] += m.Text
			}
		}
		if strings.TrimSpace(texts[i]) == "" {
			return fmt.Errorf("the model has no instructions%s", forTask(task))
		}
	}
	if (texts[0] == texts[1]) != (relation == "the same") {
		return fmt.Errorf("want %s instructions, but they are %q and %q", relation, timeline.Clip(texts[0]), timeline.Clip(texts[1]))
	}
	return nil
}
