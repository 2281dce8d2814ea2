package adapt

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/admit"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/service"
)

// maxWait bounds what an adapter may ask for.
const maxWait = time.Hour

// Execute carries out a command, and returns the run too if the outcome is one.
// The caller is the exchange's: a command has no way to name another.
func (x *Exchange) Execute(c *abi.Command) (*abi.Encode, *api.Run, error) {
	agent := cmp.Or(c.Agent, x.Agent.Name)
	switch {
	case x.Agent.Name != "" && agent != x.Agent.Name:
		return nil, nil, api.Errorf(api.CodeAgentUnknown, "only agent %q is served here", x.Agent.Name)
	case c.Kind == abi.CommandAgents:
		outcome, err := x.agents(agent)
		return outcome, nil, err
	case x.Anonymous:
		return nil, nil, api.Errorf(api.CodeUnauthenticated, "the request needs the header Authorization: Bearer TOKEN")
	case agent == "":
		return nil, nil, api.Errorf(api.CodeInvalidRequest, "the request names no agent")
	case c.Kind == abi.CommandPending:
		outcome, err := x.pending(agent)
		return outcome, nil, err
	case c.Kind == abi.CommandList:
		outcome, err := x.list(agent, c)
		return outcome, nil, err
	}
	run, err := x.onRun(agent, c)
	if err != nil {
		return nil, nil, err
	}
	// An adapter that is to show a result would take a withheld one for an empty text.
	if run.Withheld && (c.Stream || c.WaitMillis > 0 || run.State == api.Succeeded && c.ReplyTo == "") {
		return nil, nil, &api.Error{Code: api.CodeForbidden, RunID: run.ID, Message: "the request took effect as " + run.ID +
			", but you may not read that now; if your token has expired, sign in and read it then, and do not repeat the request under a new key"}
	}
	view, err := x.View(run)
	return &abi.Encode{Run: &view}, &run, err
}

func (x *Exchange) onRun(agent string, c *abi.Command) (api.Run, error) {
	wait := time.Duration(min(max(c.WaitMillis, 0), maxWait.Milliseconds())) * time.Millisecond
	switch c.Kind {
	case abi.CommandSubmit:
		return x.submit(agent, c, wait)
	case abi.CommandGet, abi.CommandAnswer, abi.CommandCancel:
	default:
		return api.Run{}, api.Errorf(api.CodeUnsupported, "adapter %q gave the command %q, which this host does not know", x.Adapter.Plugin.Name(), c.Kind)
	}

	run, err := x.Service.Get(x.Ctx, x.Caller, c.RunID, 0)
	switch {
	case err != nil:
	// An operator's role reaches the whole tenant, but the model that holds its token must not.
	case run.Agent != agent || run.Subject != x.Caller.Subject:
		return api.Run{}, query.ErrNotFound()
	case c.Kind == abi.CommandCancel:
		return x.Service.Cancel(x.Ctx, x.Caller, c.RunID)
	case c.Kind == abi.CommandAnswer:
		run, err = x.answer(run, c)
	}
	if err != nil || !run.State.Active() || wait == 0 {
		return run, err
	}
	return x.Service.Get(x.Ctx, x.Caller, c.RunID, wait)
}

func (x *Exchange) answer(run api.Run, c *abi.Command) (api.Run, error) {
	if c.Thread != "" {
		if asker, err := x.View(run); err != nil {
			return run, err
		} else if asker.Thread != c.Thread {
			return run, api.Errorf(api.CodeInvalidRequest, "the run is not in that thread; name its own, or none")
		}
	}
	return x.Service.Answer(x.Ctx, x.Caller, c.RunID, api.Answer{Key: cmp.Or(c.Key, x.Key), Question: c.Question, Text: c.Answer})
}

func (x *Exchange) submit(agent string, c *abi.Command, wait time.Duration) (api.Run, error) {
	return x.Service.Submit(x.Ctx, x.Caller, api.Submission{
		Key: cmp.Or(c.Key, x.Key, rand.Text()), Agent: agent, Thread: c.Thread,
		Task: c.Task, Context: []byte(c.Context), ConfirmWrites: c.ConfirmWrites,
	}, service.SubmitOptions{Wait: wait, Door: admit.Door{
		Mount: x.Mount, BySignature: x.Adapter.Signature != nil, Policy: x.Policy, Tracked: x.Tracked, Confirmed: x.Adapter.ConfirmWrites,
		ReplyTo: c.ReplyTo, Delivers: x.Adapter.Deliver != nil,
	}})
}

// pending gives a binding that drains only its own runs. The one in force lists
// them all, so that a client which has moved on to it still finds what it lost.
func (x *Exchange) pending(agent string) (*abi.Encode, error) {
	var policy string
	if x.Agent.Draining {
		policy = x.Policy
	}
	pending, omitted, err := x.Service.Pending(x.Ctx, x.Caller, agent, policy)
	outcome := &abi.Encode{Omitted: omitted}
	for _, p := range pending {
		run := catalog.RunOf(p.Run)
		run.Task = p.Task
		outcome.Runs = append(outcome.Runs, run)
	}
	return outcome, err
}

func (x *Exchange) list(agent string, c *abi.Command) (*abi.Encode, error) {
	page, err := x.Service.ListOwn(x.Ctx, x.Caller, api.Filter{Agent: agent, State: api.State(c.State), Thread: c.Thread, Limit: c.Limit, Cursor: c.Cursor})
	if err != nil {
		return nil, err
	}
	outcome := &abi.Encode{Cursor: page.NextCursor}
	for _, run := range page.Runs {
		view, err := x.View(run)
		if err != nil {
			return nil, err
		}
		outcome.Runs = append(outcome.Runs, view)
	}
	return outcome, nil
}

// agents shows a stranger one configured agent at a time, and nothing of any tenant.
func (x *Exchange) agents(name string) (_ *abi.Encode, err error) {
	agents := make([]api.Agent, 1)
	switch {
	case x.Anonymous:
		agents[0], err = x.Service.PublicAgent(name)
	case name != "":
		agents[0], err = x.Service.ActiveAgent(x.Ctx, x.Caller, name)
	default:
		agents, err = x.Service.ActiveAgents(x.Ctx, x.Caller)
	}
	outcome := new(abi.Encode)
	for _, agent := range agents {
		outcome.Agents = append(outcome.Agents, catalog.AgentOf(agent, x.Adapter.ConfirmWrites))
	}
	return outcome, err
}

// View returns a run as an adapter sees it.
func (x *Exchange) View(run api.Run) (view abi.Run, err error) {
	if view = catalog.RunOf(run); run.Thread != "" {
		view.Thread, err = x.Service.ThreadName(x.Ctx, x.Caller, run.Thread)
	}
	return view, err
}
