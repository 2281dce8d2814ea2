package steps

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/fixture"
)

// A scope is all that a key's meaning depends on.
type scope struct {
	caller, agent, key string
}

type submission struct {
	scope
	task string
	more string // further members of the body, each after a comma
}

func (w *World) requestFor(s submission) client.Request {
	confirm := ""
	if fixture.Writes(w.initial, cmp.Or(w.origins[s.agent], s.agent)) {
		confirm = `,"confirm_writes":true`
	}
	body := fmt.Sprintf(`{"agent":%s,"task":%s%s%s}`, jsonString(s.agent), jsonString(s.task), confirm, s.more)
	r := w.request(s.caller, http.MethodPost, "/v1/runs", body)
	r.Header.Set("Idempotency-Key", s.key)
	return r
}

// membersFor turns the terms of a submission, as a step gives them, into members of its body.
func (w *World) membersFor(terms string) (string, error) {
	if budget, ok := strings.CutPrefix(terms, " with a budget of "); ok {
		amount, unit, _ := strings.Cut(budget, " ")
		return fmt.Sprintf(`,"budget":{"%ss":%s}`, strings.ReplaceAll(strings.TrimSuffix(unit, "s"), " ", "_"), amount), nil
	}
	terms, idle := strings.CutSuffix(terms, " if it is idle")
	members, err := w.threadMember(strings.Trim(strings.TrimPrefix(terms, " in thread "), `"`))
	if idle {
		members += `,"require_idle":true`
	}
	return members, err
}

func (w *World) hasStarted(ctx context.Context, caller, name, task, agent, terms string) error {
	if err := w.submits(ctx, caller, task, agent, name, terms, "", ""); err != nil {
		return err
	}
	return w.repliesName("admit", name)
}

// submits sends copies of a submission, each with its own number in place of {n}.
func (w *World) submits(ctx context.Context, caller, task, agent, key, terms, times, twist string) error {
	more, err := w.membersFor(terms)
	if err != nil {
		return err
	}
	var batch []submission
	for n := range number(times, 1) {
		numbered := strings.NewReplacer("{n}", strconv.Itoa(n+1)).Replace
		s := submission{scope{caller, agent, numbered(key)}, numbered(task), more}
		if err := w.expand(&s.agent, &s.key, &s.task); err != nil {
			return err
		}
		batch = append(batch, s)
	}
	switch twist {
	case "":
		return w.submitAll(ctx, batch, nil, false)
	case "and the server is killed at the first reply":
		return w.submitAll(ctx, batch, func() error { return w.kill(ctx) }, true)
	case "and the operator seals the agent at the first reply":
		return w.submitAll(ctx, batch, func() error { return w.seals(ctx, "operator", "has sealed", agent, "") }, false)
	case "and the server is killed when the body is half sent":
		r := w.requestFor(batch[0])
		return w.abandon(ctx, r, len(r.Body)/2, func() error { return w.kill(ctx) })
	case "and the server is killed when the body is sent":
		return w.abandon(ctx, w.requestFor(batch[0]), 0, func() error { return w.kill(ctx) })
	case "and the server is killed when the model holds its call":
		return w.abandon(ctx, w.requestFor(batch[0]), 0, func() error {
			if err := w.holding(ctx, "the model", 1); err != nil {
				return err
			}
			return w.kill(ctx)
		})
	case "and hangs up when the model holds its call":
		r := w.requestFor(batch[0])
		r.Path += "?wait=30s"
		return w.abandon(ctx, r, 0, func() error { return w.holding(ctx, "the model", 1) })
	}
	return kitErrorf("a submission cannot go on %q", twist)
}

// abandon keeps a request's connection open, unread, until then returns.
func (w *World) abandon(ctx context.Context, r client.Request, withheld int, then func() error) error {
	w.replies = nil
	conn, err := w.client.Abandon(ctx, r, withheld)
	if err != nil {
		return err
	}
	defer conn.Close()
	return then()
}

// submitAll sends the batch at once. If there is an atFirstReply, half of the
// batch waits for that moment too: a server that commits in groups could
// otherwise finish them all and leave nothing to race with. If lossy, only one
// submission needs a reply.
func (w *World) submitAll(ctx context.Context, batch []submission, atFirstReply func() error, lossy bool) error {
	var (
		replies = make([]*client.Reply, len(batch))
		errs    = make([]error, len(batch))
		first   sync.Once
		moment  = make(chan struct{})
		hookErr error
		all     sync.WaitGroup
	)
	for i, s := range batch {
		r := w.requestFor(s)
		all.Go(func() {
			if atFirstReply != nil && i > len(batch)/2 {
				<-moment
			}
			replies[i], errs[i] = w.do(ctx, r)
			if atFirstReply != nil {
				first.Do(func() {
					close(moment)
					if hookErr = errs[i]; hookErr == nil {
						hookErr = atFirstReply()
					}
				})
			}
		})
	}
	all.Wait()
	w.replies = slices.DeleteFunc(slices.Clone(replies), func(r *client.Reply) bool { return r == nil })
	if hookErr != nil {
		return hookErr
	}
	if err := cmp.Or(errs...); err != nil && (!lossy || len(w.replies) == 0) {
		return err
	}
	// Of concurrent replies, the one that admits logically comes first.
	for _, kind := range []int{admits, replays} {
		for i, reply := range replies {
			if reply != nil && reply.Status == kind {
				if _, err := w.admission(batch[i].scope, reply, kind); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// The statuses of a submission that has a run.
const (
	admits  = http.StatusCreated
	replays = http.StatusOK
)

// admission returns the run in a reply, and holds the target to what it said
// before: in every scenario, a key is admitted once and keeps its run.
func (w *World) admission(s scope, reply *client.Reply, kind int) (id string, err error) {
	if id, err = runOf(reply, kind); err != nil {
		return "", err
	}
	if before, ok := w.admitted[s]; ok && (before != id || kind == admits) {
		return "", fmt.Errorf("the key %q was already admitted as run %s, but %s", s.key, before, reply)
	}
	w.admitted[s] = id
	return id, nil
}

// runOf checks a reply that admits or replays a run, and returns the run's id.
func runOf(reply *client.Reply, kind int) (string, error) {
	if err := checkReply(reply, strconv.Itoa(kind), ""); err != nil {
		return "", err
	}
	if marked := reply.Header.Get("Idempotent-Replayed") == "true"; marked != (kind == replays) {
		return "", fmt.Errorf("a replay, and nothing else, has the header Idempotent-Replayed: true; it is %q where %s",
			reply.Header.Get("Idempotent-Replayed"), reply)
	}
	id := field(reply, "id")
	if id == "" {
		return "", fmt.Errorf(`want a run with an "id", but %s`, reply)
	}
	return id, nil
}
