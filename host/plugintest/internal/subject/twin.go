package subject

import (
	"crypto/rand"
	"fmt"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sandbox"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// A Twin makes each call of an adapter or a provider twice: on one instance
// that it keeps, and on a new one. The answers must agree. It carries the
// plugin's state from one call of a thread to the next.
type Twin struct {
	subject     *Subject
	plugin      *sandbox.Plugin
	warm, fresh *lane
	history     []call
}

// A Thread identifies the calls that share state: one model call, or one
// client's request.
type Thread int

type call struct {
	thread  Thread
	request abi.Request
}

// A lane is one way of making the calls. The sandbox never shares an instance
// between tenants, so a tenant stands for an instance.
type lane struct {
	tenant string // empty for a new one at each call
	states map[Thread][]byte
}

func newLane(tenant string) *lane { return &lane{tenant: tenant, states: map[Thread][]byte{}} }

type answer struct {
	reply *abi.Reply
	err   error
}

// NewTwin binds the plugin at its first call, so that steps can set its config.
func NewTwin(s *Subject) *Twin { return &Twin{subject: s, warm: newLane("warm"), fresh: newLane("")} }

// Call returns the warm instance's answer. An error that is not [Returned] is a
// breach of the contract.
func (t *Twin) Call(thread Thread, req abi.Request) (*abi.Reply, error) {
	c := call{thread, req}
	warm := t.ask(t.warm, c)
	if err := Borne(warm.err); err != nil {
		return nil, err
	}
	fresh := t.ask(t.fresh, c)
	t.history = append(t.history, c)
	if diff := difference(warm, fresh); diff != "" && !t.byChance(fresh) {
		return nil, fmt.Errorf("a new instance answered %s differently from one that had seen the earlier calls: "+
			"keep nothing in memory, and return all that a later call needs as state (-warm +new):\n%s", describe(req), diff)
	}
	return warm.reply, warm.err
}

// Aside makes a call that has no bearing on later ones, from the thread's
// present state.
func (t *Twin) Aside(thread Thread, req abi.Request) (*abi.Reply, error) {
	aside := newLane("aside")
	aside.states[thread] = t.warm.states[thread]
	a := t.ask(aside, call{thread, req})
	return a.reply, a.err
}

func (t *Twin) ask(l *lane, c call) (a answer) {
	if t.plugin == nil {
		if t.plugin, a.err = t.subject.Bind(); a.err != nil {
			return a
		}
	}
	req := c.request
	switch {
	case req.Step != nil:
		req.Step = new(*req.Step)
		req.Step.State = l.states[c.thread]
	case req.Encode != nil:
		req.Encode = new(*req.Encode)
		req.Encode.State = l.states[c.thread]
	}
	tenant := l.tenant
	if tenant == "" {
		tenant = rand.Text()
	}
	switch a.reply, a.err = t.plugin.Call(t.subject.Ctx, tenant, &req); {
	case a.err != nil:
	case req.Op == abi.OpStep:
		l.states[c.thread] = a.reply.Step.State
	case req.Op == abi.OpDecode:
		l.states[c.thread] = a.reply.Decode.State
	case req.Op == abi.OpEncode && a.reply.Encode.State != nil:
		l.states[c.thread] = a.reply.Encode.State
	}
	return a
}

// byChance reports whether a difference comes from the clock or from
// randomness, which a plugin may use. Then it does not recur, or new instances
// differ among themselves too, and only the outlines need agree.
func (t *Twin) byChance(fresh answer) bool {
	warmAgain, freshAgain := t.replay(newLane(rand.Text())), t.replay(newLane(""))
	if outline(warmAgain) != outline(freshAgain) || Borne(fresh.err) != nil {
		return false
	}
	return difference(warmAgain, freshAgain) == "" || difference(fresh, freshAgain) != ""
}

func (t *Twin) replay(l *lane) (last answer) {
	for _, c := range t.history {
		last = t.ask(l, c)
	}
	return last
}

// difference leaves out the state, which is the plugin's own affair, and the
// length of a sleep, which is often random.
func difference(a, b answer) string {
	return script.Diff(a.content(), b.content(), cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(abi.Decoded{}, "State"), cmpopts.IgnoreFields(abi.ClientReply{}, "State"), cmpopts.IgnoreFields(abi.Action{}, "Millis"))
}

func (a answer) content() any {
	switch {
	case a.err != nil:
		return a.err.Error()
	case a.reply.Step != nil:
		return a.reply.Step.Actions
	case a.reply.Decode != nil:
		return a.reply.Decode
	case a.reply.Deliver != nil:
		return a.reply.Deliver
	case a.reply.Render != nil:
		return a.reply.Render
	}
	return a.reply.Encode
}

func outline(a answer) string {
	switch {
	case a.err != nil:
		return "error"
	case a.reply.Step != nil:
		var kinds []abi.ActionKind
		for _, action := range a.reply.Step.Actions {
			kinds = append(kinds, action.Kind)
		}
		return fmt.Sprint(kinds)
	case a.reply.Decode != nil && a.reply.Decode.Command != nil:
		return string(a.reply.Decode.Command.Kind)
	}
	return "reply"
}

func describe(req abi.Request) string {
	if req.Step != nil {
		return fmt.Sprintf("the %s event", req.Step.Event.Kind)
	}
	return string(req.Op)
}
