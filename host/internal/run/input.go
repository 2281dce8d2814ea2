package run

import (
	"cmp"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

// An Input is something that happens to a run. All its text is redacted
// already, and Masked counts the masks in it. This file has the inputs from
// people and the host; result.go has those from effects.
type Input interface{ apply(*step) error }

// Admit begins a run, from a State that has only its Origin.
type Admit struct {
	Task, Context string
	Masked        int
	// Identity pins a remote agent's service. ReplyTo, if set, has the result delivered.
	Identity, ReplyTo string
}

func (in Admit) apply(st *step) error {
	if st.Sealed {
		return st.sealedFailure().Err()
	}
	st.emit(Event{
		Type: api.EventAdmitted, Text: in.Task, Context: in.Context, Masked: in.Masked, By: st.State.Subject, Identity: in.Identity, ReplyTo: in.ReplyTo,
	})
	return nil
}

// Nudge says only that the world has changed: a seal, a shutdown, a free slot.
type Nudge struct{}

func (Nudge) apply(*step) error { return nil }

// Recover is the first input after a host takes a tree over. Whatever its runs
// had in flight is lost.
type Recover struct{}

func (Recover) apply(root *step) error {
	for _, st := range root.tree.steps {
		s := &st.State
		if s.State == api.Running {
			st.emit(Event{Type: api.EventInterrupted, Note: NoteCrash})
		}
		st.loseCalls("the host stopped before the result came")
		if s.State == api.Queued && s.crashes > st.world.Limits().Crashes {
			st.fail(api.CodeCrashLoop, "the host went down %d times at one step of this run, which may be the cause; limits.crashes sets how often it may", s.crashes)
		}
	}
	return Unblock{}.apply(root)
}

func (st *step) loseCalls(why string) {
	for _, c := range slices.Clone(st.State.calls) {
		if c.inFlight {
			st.emit(Event{Type: api.EventToolLost, Key: c.key, Tool: c.part.Name, Note: why})
		}
	}
}

// Unblock resumes each run of the tree that the host paused, if its obstacle has gone.
type Unblock struct{}

func (Unblock) apply(root *step) error {
	for _, st := range root.tree.steps {
		// Without its agent, a run has no list of tools to be held to, so only a person resumes it.
		if st.State.Blocked() && st.world.Served(st.origin()) && !st.obstructed() {
			st.emit(Event{Type: api.EventResumed})
		}
	}
	return nil
}

func (st *step) obstructed() bool {
	if len(st.State.calls) == 0 {
		return st.obstacle("") != ""
	}
	return slices.ContainsFunc(st.dueCalls(), func(c call) bool { return st.obstacle(c.part.Name) != "" })
}

// Cancel ends the run and its children, unless it has ended.
type Cancel struct {
	By string
	// Unstarted spares a run that has begun.
	Unstarted bool
}

func (in Cancel) apply(st *step) error {
	if s := &st.State; !s.State.Final() && (!in.Unstarted || s.Attempt == 0) {
		st.emit(Event{Type: api.EventCancelled, By: in.By, Failure: &Failure{api.CodeCancelled, "the run was cancelled"}})
	}
	return nil
}

// Pause stops the run and its children until [Resume]. Tool calls in flight go on to their end.
type Pause struct{ By string }

func (in Pause) apply(st *step) error {
	switch s := &st.State; {
	case s.State.Final() || s.State == api.Unknown:
		return st.wrongState("only a queued, running or waiting run can be paused")
	case s.PausedBy != ByPerson:
		st.emit(Event{Type: api.EventPaused, Pauser: ByPerson, Note: NotePause, By: in.By})
	}
	return nil
}

// Resume lets a paused run go on, with every run below it. A waiting run goes on waiting.
type Resume struct {
	By string
	// Reinstate lists the revocations that By may lift.
	Reinstate []api.Resource
}

func (in Resume) apply(st *step) error {
	switch s := &st.State; {
	case s.State.Final() || s.State == api.Unknown:
		return st.wrongState("only a paused run can be resumed")
	case s.PausedBy == ByParent:
		return api.Errorf(api.CodeWrongState, "the run is paused because its parent is; resume %s", s.RootID())
	}
	st.reinstate(in)
	for _, below := range st.subtree() {
		if by := below.State.PausedBy; by == ByPerson || by == ByHost {
			below.emit(Event{Type: api.EventResumed, By: in.By})
		}
	}
	return nil
}

// Resolve is an operator's decision on a call whose outcome is unknown.
type Resolve struct {
	api.Resolution
	By     string
	Masked int
}

func (in Resolve) apply(st *step) error {
	s := &st.State
	if s.State != api.Unknown {
		return st.wrongState("only an unknown run can be resolved")
	}
	if !slices.Contains([]api.Decision{api.DecideResult, api.DecideRetry, api.DecideFail}, in.Decision) {
		return api.Errorf(api.CodeInvalidRequest, `the decision must be "result", "retry" or "fail"`)
	}
	if in.Output != "" && in.Decision != api.DecideResult {
		return api.Errorf(api.CodeInvalidRequest, `only the decision "result" takes an output`)
	}
	if in.Effect == "" && len(s.Unknown) > 1 && in.Decision != api.DecideFail {
		return api.Errorf(api.CodeInvalidRequest, "the run has %d effects of unknown outcome; name one by its key", len(s.Unknown))
	}
	i := slices.IndexFunc(s.Unknown, func(c CallRef) bool { return in.Effect == "" || c.Key == in.Effect })
	if i < 0 {
		return api.Errorf(api.CodeInvalidRequest, "the run has no unknown effect with that key; see its unknown_effects")
	}

	c := s.Unknown[i]
	if c.Run != s.ID {
		if in.Effect == "" {
			return api.Errorf(api.CodeInvalidRequest, "the unknown effect is a child's, so name it by its key; see the run's unknown_effects")
		}
		return in.apply(st.tree.find(c.Run))
	}
	// A request that is repeated must not be taken for a second decision.
	switch {
	case in.Attempt != 0 && in.Attempt != c.Attempt:
		return api.Errorf(api.CodeWrongState, "that decision is about attempt %d, but it is attempt %d whose outcome is now unknown; check the tool's records again", in.Attempt, c.Attempt)
	case s.resolved && in.Decision != api.DecideFail && (in.Effect == "" || in.Attempt == 0):
		return api.Errorf(api.CodeWrongState, "the run has been resolved before, so say which effect and attempt this decision is about; see its unknown_effects")
	case c.Key == s.lapse.key:
		st.resolveLapse(in)
		return nil
	}
	st.emit(Event{Type: api.EventResolved, Key: c.Key, Tool: c.Tool, Decision: in.Decision, Note: in.Note, By: in.By, Masked: in.Masked})
	switch {
	case c.Key == s.RemoteKey():
		st.resolveRemote(in)
	case in.Decision == api.DecideResult:
		st.emit(Event{Type: api.EventToolReturned, Key: c.Key, Tool: c.Tool, Text: in.Output, Ends: st.world.EndsRun(c.Tool)})
	case in.Decision == api.DecideFail:
		st.fail(api.CodeEffectFailed, "%s failed the run over its call of tool %q", cmp.Or(in.By, "an operator"), c.Tool)
	}
	return nil
}

func (st *step) wrongState(rule string) error {
	if st.Sealed {
		return st.sealedFailure().Err()
	}
	return api.Errorf(api.CodeWrongState, "the run's state is %s, and %s", st.State.State, rule)
}

// Err returns the failure as the API shows it. A nil failure gives nil.
func (f *Failure) Err() *api.Error {
	if f == nil {
		return nil
	}
	return &api.Error{Code: f.Code, Message: f.Message}
}
