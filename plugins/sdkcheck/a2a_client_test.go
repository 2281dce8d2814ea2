package sdkcheck

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2aevent"

	"github.com/holdfast/holdfast/host/api"
)

// A peer is the official client. It knows only what the card says, even of how to send its token.
type peer struct {
	*a2aclient.Client
	t *testing.T
}

func (s *site) card(agent string) (*a2a.AgentCard, error) {
	return agentcard.NewResolver(s.server.Client()).Resolve(s.t.Context(), s.server.URL+"/a2a/"+agent+"/.well-known/agent-card.json")
}

func (s *site) peer(agent, token string) peer {
	card, err := s.card(agent)
	check(s.t, err)
	credentials := a2aclient.NewInMemoryCredentialsStore()
	credentials.Set("session", "bearer", a2aclient.AuthCredential(token))
	client, err := a2aclient.NewFromCard(s.t.Context(), card, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(s.server.Client()),
		a2aclient.WithCallInterceptors(&a2aclient.AuthInterceptor{Service: credentials}))
	check(s.t, err)
	return peer{client, s.t}
}

func (p peer) ctx() context.Context { return a2aclient.AttachSessionID(p.t.Context(), "session") }

func message(text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
}

func answer(to *a2a.Task, text string) *a2a.SendMessageRequest {
	return &a2a.SendMessageRequest{Message: a2a.NewMessageForTask(a2a.MessageRoleUser, to, a2a.NewTextPart(text))}
}

func (p peer) send(req *a2a.SendMessageRequest) *a2a.Task {
	p.t.Helper()
	result, err := p.SendMessage(p.ctx(), req)
	check(p.t, err)
	return result.(*a2a.Task)
}

func (p peer) refused(req *a2a.SendMessageRequest, want error, words ...string) {
	p.t.Helper()
	_, err := p.SendMessage(p.ctx(), req)
	is(p.t, err, want)
	has(p.t, err.Error(), words...)
}

func (p peer) get(id a2a.TaskID) *a2a.Task {
	p.t.Helper()
	task, err := p.GetTask(p.ctx(), &a2a.GetTaskRequest{ID: id})
	check(p.t, err)
	return task
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// A watch puts a task together from a stream, by the SDK's own rules.
type watch struct {
	t    *testing.T
	next func() (a2a.Event, error, bool)
	task *a2a.Task
	err  error
}

func (p peer) watch(events iter.Seq2[a2a.Event, error]) *watch {
	next, stop := iter.Pull2(events)
	p.t.Cleanup(stop)
	return &watch{t: p.t, next: next}
}

func (p peer) stream(req *a2a.SendMessageRequest) *watch {
	return p.watch(p.SendStreamingMessage(p.ctx(), req))
}

func (p peer) subscribe(id a2a.TaskID) *watch {
	return p.watch(p.SubscribeToTask(p.ctx(), &a2a.SubscribeToTaskRequest{ID: id}))
}

func (w *watch) step() bool {
	event, err, ok := w.next()
	switch {
	case !ok || err != nil:
		w.err = err
		return false
	case w.task == nil:
		w.task = event.(*a2a.Task)
	default:
		w.task, err = a2aevent.ApplyUpdate(w.task, event)
		check(w.t, err)
	}
	return true
}

func (w *watch) until(text string) *watch {
	w.t.Helper()
	for w.task == nil || outputOf(w.task) != text {
		if !w.step() {
			w.t.Fatalf("the stream ended (%v) before its text was %q", w.err, text)
		}
	}
	return w
}

func (w *watch) drain() error {
	for w.step() {
		continue
	}
	return w.err
}

func (w *watch) end() *a2a.Task {
	w.t.Helper()
	check(w.t, w.drain())
	return w.task
}

func outputOf(task *a2a.Task) string {
	var text strings.Builder
	for _, artifact := range task.Artifacts {
		for _, part := range artifact.Parts {
			text.WriteString(part.Text())
		}
	}
	return text.String()
}

func stands(t *testing.T, task *a2a.Task, state a2a.TaskState, output string) {
	t.Helper()
	if task.Status.State != state || outputOf(task) != output {
		t.Fatalf("the task is %s with the output %q, want %s and %q", task.Status.State, outputOf(task), state, output)
	}
}

func TestA2AStreamsATaskAndARetryRunsNothing(t *testing.T) {
	s := newSite(t, reply{says("First. "), hold, says(awkward)})
	p, req := s.peer("plain", annsToken), message("go")
	first := p.stream(req).until("First. ")
	same(t, first.task.Status.State, a2a.TaskStateWorking)
	retry, subscriber := p.stream(req).until("First. "), p.subscribe(first.task.ID).until("First. ")
	s.release()
	for _, w := range []*watch{first, retry, subscriber} {
		stands(t, w.end(), a2a.TaskStateCompleted, "First. "+awkward)
		same(t, w.task.ID, first.task.ID)
	}

	done := p.get(first.task.ID)
	same(t, p.stream(req).end(), done)
	s.restart()
	same(t, p.stream(req).end(), done)
	same(t, p.send(req), done)
	req.Message.ContextID = done.ContextID
	same(t, p.send(req), done)
	req.Message.Parts[0] = a2a.NewTextPart("something else")
	p.refused(req, a2a.ErrInvalidParams, "messageId")
	is(t, p.subscribe(done.ID).drain(), a2a.ErrUnsupportedOperation)
	s.ran(1, 1)
}

func TestA2AGoesOnAcrossARestart(t *testing.T) {
	s := newSite(t, reply{says("Lost. "), hold}, reply{hold, says("Kept.")})
	p, req := s.peer("plain", annsToken), message("go")
	first := p.stream(req).until("Lost. ")
	s.restart()
	if first.drain() == nil {
		t.Fatalf("the stream ended well, with the task %s", first.task.Status.State)
	}
	retry := p.stream(req).until("")
	s.release()
	stands(t, retry.end(), a2a.TaskStateCompleted, "Kept.")
	same(t, retry.task.ID, first.task.ID)
	// The second call is the host's own, for the one that the restart cut off.
	s.ran(1, 2)
}

func TestA2AReplacesVoidedOutput(t *testing.T) {
	s := newSite(t, reply{says("Broken off. "), hold, cut}, reply{hold, says("Whole.")})
	w := s.peer("plain", annsToken).stream(message("go")).until("Broken off. ")
	s.release()
	w.until("")
	s.release()
	stands(t, w.end(), a2a.TaskStateCompleted, "Whole.")
}

func TestA2AQuestions(t *testing.T) {
	s := newSite(t, reply{says("Let me ask. "), asks("Which?")}, reply{asks("Sure?")}, reply{says("Done.")})
	p := s.peer("asker", annsToken)
	task := p.stream(message("go")).end()
	stands(t, task, a2a.TaskStateInputRequired, "Let me ask. ")
	run, err := s.operator().Get(t.Context(), string(task.ID))
	check(t, err)
	same(t, []string{task.Status.Message.ID, task.Status.Message.Parts[0].Text()}, []string{run.Question.ID, "Which?"})

	astray := answer(task, "the red one")
	astray.Message.ContextID = "another"
	p.refused(astray, a2a.ErrInvalidParams, "contextId")
	s.peer("asker", bobsToken).refused(answer(task, "mine"), a2a.ErrTaskNotFound)

	red := answer(task, "the red one")
	for range 2 {
		again := p.stream(red).end()
		stands(t, again, a2a.TaskStateInputRequired, "")
		same(t, again.Status.Message.Parts[0].Text(), "Sure?")
	}
	late := answer(task, "the blue one")
	late.Message.SetMeta("holdfast/question", task.Status.Message.ID)
	p.refused(late, a2a.ErrUnsupportedOperation, "not open")

	s.restart()
	yes := answer(task, "yes")
	for _, req := range []*a2a.SendMessageRequest{yes, yes, red} {
		stands(t, p.send(req), a2a.TaskStateCompleted, "Done.")
	}
	p.refused(answer(task, "more"), a2a.ErrUnsupportedOperation)
	s.ran(1, 3)
	has(t, s.calls()[2], "the red one", "yes")
}

func TestA2AContextsAreThreads(t *testing.T) {
	s := newSite(t, reply{says("Noted.")}, reply{says("It was 17.")}, reply{says("No idea.")})
	p, req := s.peer("plain", annsToken), message("remember")
	req.Message.Parts = append(req.Message.Parts, a2a.NewDataPart(map[string]int{"order": 17}), a2a.NewDataPart(map[string]string{"shop": "north"}))
	first := p.send(req)
	has(t, s.calls()[0], `{\"order\":17,\"shop\":\"north\"}`)

	req = message("which was it?")
	req.Message.ContextID = first.ContextID
	same(t, p.send(req).ContextID, first.ContextID)
	has(t, s.calls()[1], "remember", "Noted.")
	if other := p.send(message("and now?")); other.ContextID == first.ContextID || strings.Contains(s.calls()[2], "Noted.") {
		t.Error("a message with no context joined another's")
	}

	req = message("hello")
	req.Message.ContextID = "no/name"
	p.refused(req, a2a.ErrInvalidParams, "contextId", "1 to 64 letters")
	req = message("hello")
	req.Message.Parts = append(req.Message.Parts, a2a.NewDataPart(map[string]int{"n": 1}), a2a.NewDataPart(map[string]int{"n": 2}))
	p.refused(req, a2a.ErrInvalidParams, "context")
	s.ran(3, 3)
}

func TestA2AListsAndCancels(t *testing.T) {
	s := newSite(t, reply{says("One.")}, reply{refuse}, reply{hold}, reply{hold})
	p := s.peer("plain", annsToken)
	begin := func() *a2a.Task {
		req := message("go")
		req.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
		task := p.send(req)
		<-s.held
		return task
	}
	done, failed, paused, going := p.send(message("go")), p.send(message("go")), begin(), begin()
	stands(t, failed, a2a.TaskStateFailed, "")
	same(t, failed.Metadata["holdfast/code"], "upstream_failed")
	_, err := s.operator().Pause(t.Context(), string(paused.ID))
	check(t, err)
	paused = p.subscribe(paused.ID).end()
	stands(t, paused, a2a.TaskStateWorking, "")
	same(t, paused.Metadata["holdfast/state"], "paused")

	lists := func(as peer, req a2a.ListTasksRequest, want ...*a2a.Task) {
		t.Helper()
		var got []*a2a.Task
		for more := true; more; more = req.PageToken != "" {
			page, err := as.ListTasks(as.ctx(), &req)
			check(t, err)
			got, req.PageToken = append(got, page.Tasks...), page.NextPageToken
		}
		if !slices.EqualFunc(got, want, func(a, b *a2a.Task) bool { return a.ID == b.ID && (len(a.Artifacts) > 0) == req.IncludeArtifacts }) {
			t.Errorf("%+v: got %+v, want %+v", req, got, want)
		}
	}
	lists(p, a2a.ListTasksRequest{PageSize: 3}, going, paused, failed, done)
	lists(p, a2a.ListTasksRequest{PageSize: 1, Status: a2a.TaskStateWorking}, going, paused)
	lists(p, a2a.ListTasksRequest{Status: a2a.TaskStateCompleted, IncludeArtifacts: true}, done)
	lists(p, a2a.ListTasksRequest{ContextID: failed.ContextID, StatusTimestampAfter: failed.Status.Timestamp}, failed)
	lists(p, a2a.ListTasksRequest{StatusTimestampAfter: new(time.Now().Add(time.Hour))})
	lists(p, a2a.ListTasksRequest{ContextID: "unused"})
	lists(s.peer("plain", bobsToken), a2a.ListTasksRequest{})
	lists(s.peer("echo", annsToken), a2a.ListTasksRequest{})

	subscriber := p.subscribe(going.ID).until("")
	for range 2 {
		cancelled, err := p.CancelTask(p.ctx(), &a2a.CancelTaskRequest{ID: going.ID})
		check(t, err)
		stands(t, cancelled, a2a.TaskStateCanceled, "")
	}
	stands(t, subscriber.end(), a2a.TaskStateCanceled, "")
	_, err = p.CancelTask(p.ctx(), &a2a.CancelTaskRequest{ID: done.ID})
	is(t, err, a2a.ErrTaskNotCancelable)
	_, err = p.GetTask(p.ctx(), &a2a.GetTaskRequest{ID: "run_none"})
	is(t, err, a2a.ErrTaskNotFound)
}

func TestA2AWrites(t *testing.T) {
	s := newSite(t, reply{calls("pay", "{}")}, reply{says("Paid.")})
	p, req := s.peer("payer", annsToken), message("go")
	p.refused(req, a2a.ErrInvalidParams, "holdfast/confirm-writes")
	req.Message.SetMeta("holdfast/confirm-writes", true)
	task := p.send(req)
	stands(t, task, a2a.TaskStateWorking, "")
	same(t, task.Metadata["holdfast/state"], "unknown")
	has(t, task.Status.Message.Parts[0].Text(), "operator")

	_, err := s.operator().Resolve(t.Context(), string(task.ID), api.Resolution{Decision: "result", Output: "ok"})
	check(t, err)
	stands(t, p.send(req), a2a.TaskStateCompleted, "Paid.")
	s.ran(1, 2)
}

func TestA2ACards(t *testing.T) {
	s := newSite(t)
	card, err := s.card("plain")
	check(t, err)
	same(t, []string{card.Name, card.Description, card.SupportedInterfaces[0].URL}, []string{"plain", "Says " + awkward, s.server.URL + "/a2a/plain"})
	same(t, card.Skills[0].Tags, []string{"plain", "saying"})
	card, err = s.card("writer")
	check(t, err)
	has(t, card.Skills[0].Description, "holdfast/confirm-writes", "order")

	_, err = s.card("nobody")
	if missing, ok := errors.AsType[*agentcard.ErrStatusNotOK](err); !ok || missing.StatusCode != http.StatusNotFound {
		t.Errorf("the card of no agent: got %v, want a 404", err)
	}
	_, err = s.peer("echo", "not-a-token").SendMessage(t.Context(), message("go"))
	has(t, fmt.Sprint(err), "401")
}
