package mcpdoor

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/service"
)

// maxWait bounds what an adapter may ask for.
const maxWait = time.Hour

// execute carries out a command. The caller and the agent are the exchange's:
// a command has no way to name others.
func (x *exchange) execute(c *abi.Command) (*abi.Encode, *api.Run, error) {
	wait := time.Duration(min(max(c.WaitMillis, 0), maxWait.Milliseconds())) * time.Millisecond
	var run api.Run
	var err error
	switch c.Kind {
	case abi.CommandSubmit:
		run, err = x.Service.Submit(x.ctx, x.caller, api.Submission{
			Key: cmp.Or(c.Key, x.key, rand.Text()), Agent: x.agent.Name,
			Task: c.Task, Context: []byte(c.Context), ConfirmWrites: c.ConfirmWrites,
		}, service.SubmitOptions{Wait: wait, Tracked: true, Confirmed: x.adapter.ConfirmWrites})
	case abi.CommandGet:
		run, err = x.get(c.RunID, wait)
	case abi.CommandAnswer:
		run, err = x.answer(c, wait)
	case abi.CommandPending:
		outcome, err := x.pending()
		return outcome, nil, err
	default:
		err = api.Errorf(api.CodeUnsupported, "adapter %q gave the command %q, which this host does not know", x.adapter.Plugin.Name(), c.Kind)
	}
	if err != nil {
		return nil, nil, err
	}
	return &abi.Encode{Run: new(runOf(run))}, &run, nil
}

func (x *exchange) get(id string, wait time.Duration) (api.Run, error) {
	run, err := x.Service.Get(x.ctx, x.caller, id, 0)
	switch {
	case err != nil:
		return run, err
	// An operator's role reaches the whole tenant, but the model that holds its token must not.
	case run.Agent != x.agent.Name || run.Subject != x.caller.Subject:
		return api.Run{}, query.ErrNotFound()
	case run.State.Active():
		return x.Service.Get(x.ctx, x.caller, id, wait)
	}
	return run, nil
}

func (x *exchange) answer(c *abi.Command, wait time.Duration) (api.Run, error) {
	if _, err := x.get(c.RunID, 0); err != nil {
		return api.Run{}, err
	}
	if _, err := x.Service.Answer(x.ctx, x.caller, c.RunID, api.Answer{Question: c.Question, Text: c.Answer}); err != nil {
		return api.Run{}, err
	}
	return x.get(c.RunID, wait)
}

func (x *exchange) pending() (*abi.Encode, error) {
	x.deliveries.wait(x.ctx, x.caller)
	pending, omitted, err := x.Service.Pending(x.ctx, x.caller, x.agent.Name)
	outcome := &abi.Encode{Omitted: omitted}
	for _, p := range pending {
		run := runOf(p.Run)
		run.Task = p.Task
		outcome.Runs = append(outcome.Runs, run)
	}
	return outcome, err
}

func runOf(r api.Run) abi.Run {
	run := abi.Run{
		ID: r.ID, State: string(r.State), Note: r.Note, Output: r.Output,
		Error: problemOf(r.Error), CreatedAt: r.CreatedAt.Format(time.RFC3339),
	}
	if r.Question != nil {
		run.Question = &abi.Question{ID: r.Question.ID, Text: r.Question.Text}
	}
	return run
}

func problemOf(e *api.Error) *abi.Problem {
	if e == nil {
		return nil
	}
	return &abi.Problem{Code: string(e.Code), Message: e.Message}
}
