package steps

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

// A question is one that a run has shown.
type question struct {
	id, text string
	shownBy  *run
	answered bool // and that was acknowledged
}

// shownQuestion returns the question in a reply that holds a waiting run. It
// holds the target to what it said before: a question keeps its id, and an
// answered one never comes back. No scenario asks the same thing twice.
func (w *World) shownQuestion(r *run, reply *client.Reply) (*question, error) {
	id, text := field(reply, "question.id"), field(reply, "question.text")
	if id == "" || text == "" {
		return nil, fmt.Errorf(`want a "question" with an "id" and a "text", but %s`, reply)
	}
	for _, q := range w.shown {
		switch {
		case q.id != id && q.text != text:
		case q.id != id || q.text != text:
			return nil, fmt.Errorf("the question %q had the id %s, but %s", q.text, q.id, reply)
		case q.answered:
			return nil, fmt.Errorf("the answer to %q was acknowledged, but %s", q.text, reply)
		default:
			return q, nil
		}
	}
	q := &question{id: id, text: text, shownBy: r}
	w.shown = append(w.shown, q)
	return q, nil
}

// asks waits for a run to wait, and keeps names and questions one to one.
func (w *World) asks(ctx context.Context, runName, name string) error {
	if err := w.runBecomes(ctx, runName, "becomes", "waiting", ""); err != nil {
		return err
	}
	r, reply, err := w.readRun(ctx, runName)
	if err != nil {
		return err
	}
	q, err := w.shownQuestion(r, reply)
	if err != nil {
		return err
	}
	for other, named := range w.questions {
		if (other == name) != (named == q) {
			return fmt.Errorf("want question %q, but the run asks %q, and question %q is %q", name, q.text, other, named.text)
		}
	}
	w.questions[name] = q
	return nil
}

func (w *World) answers(ctx context.Context, caller, verb, name, text string) error {
	q := w.questions[name]
	if q == nil {
		return kitErrorf("no step has named a question %q", name)
	}
	if err := w.expand(&text); err != nil {
		return err
	}
	return w.answer(ctx, caller, verb, q, text)
}

func (w *World) answer(ctx context.Context, caller, verb string, q *question, text string) error {
	body := fmt.Sprintf(`{"question":%s,"answer":%s}`, jsonString(q.id), jsonString(text))
	err := w.act(ctx, caller, verb, q.shownBy.path()+"/resume", body, "200")
	q.answered = q.answered || err == nil && w.replies[0].Status == http.StatusOK
	return err
}

// seeThrough does for a run all that people would, until it ends.
func (w *World) seeThrough(ctx context.Context, name string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	return w.eventually(ctx, func() error {
		reply, err := w.get(ctx, r.owner, r.path()+"?wait=1s")
		if err != nil {
			return err
		}
		if err := w.checkUsageGrows(ctx); err != nil {
			return err
		}
		switch state := field(reply, "state"); {
		case oneOf(finalStates, state):
			return nil
		case state == "waiting":
			var q *question
			if q, err = w.shownQuestion(r, reply); err == nil {
				err = w.answer(ctx, r.owner, "has answered", q, "Re: "+q.text)
			}
		case state == "unknown":
			err = w.resolveFromLog(ctx, reply)
		case !active(state):
			err = fmt.Errorf("want run %q to go on, but %s", name, reply)
		}
		if err != nil {
			return err
		}
		return notYet{fmt.Errorf("run %q has not ended: %s", name, reply)}
	})
}

// resolveFromLog settles one of an unknown run's calls by whether its tool has
// had any, so a scenario may call each such tool only once.
func (w *World) resolveFromLog(ctx context.Context, reply *client.Reply) error {
	effect := gjson.GetBytes(reply.Body, "unknown_effects.0")
	maker := run{id: effect.Get("run").String()}
	if maker.id == "" {
		return fmt.Errorf(`want "unknown_effects", each with its "run", but %s`, reply)
	}
	decision := `"decision":"retry"`
	if len(w.calls(effect.Get("tool").String())) > 0 {
		decision = `"decision":"result","output":"It is in the log."`
	}
	body := fmt.Sprintf(`{"effect":%s,"attempt":%d,%s}`, jsonString(effect.Get("key").String()), effect.Get("attempt").Int(), decision)
	return w.act(ctx, "operator", "has resolved", maker.path()+"/resolve", body, "200")
}
