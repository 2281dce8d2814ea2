package host_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func inThread(agent, thread, task string) api.Submission {
	return api.Submission{Key: task, Agent: agent, Task: task, Thread: thread, ConfirmWrites: true}
}

// follow submits tasks to a thread of "helper", and returns the runs' ids.
func (f *fixture) follow(c *host.Client, thread string, tasks ...string) (ids []string) {
	f.t.Helper()
	for _, task := range tasks {
		ids = append(ids, ok(c.Submit(f.t.Context(), inThread("helper", thread, task)))(f.t).ID)
	}
	return ids
}

func (f *fixture) states(c *host.Client, ids []string) string {
	f.t.Helper()
	var states []string
	for _, id := range ids {
		states = append(states, string(ok(c.Get(f.t.Context(), id))(f.t).State))
	}
	return strings.Join(states, " ")
}

func TestFollowUpsWaitTheirTurnAndSeeWhatCameBefore(t *testing.T) {
	f := newFixture(t)
	c, release := f.open(), f.hold(modelPath)
	ids := f.follow(c, "t", "charge one", "two", "three")
	<-f.arrived
	same(t, "the states", f.states(c, ids), "running queued queued")

	idle := inThread("helper", "t", "four")
	idle.RequireIdle = true
	_, err := c.Submit(t.Context(), idle)
	refused(t, err, api.CodeThreadBusy, ids[0])
	_, err = c.Submit(t.Context(), inThread("helper", "t", "four"))
	refused(t, err, api.CodeKeyConflict)

	c = f.open()
	<-f.arrived
	same(t, "the states after a restart", f.states(c, ids), "running queued queued")
	release()
	f.wait(c, ids[2], api.Succeeded)
	f.wait(c, ok(c.Submit(t.Context(), idle))(t).ID, api.Succeeded)
	chat := f.lastChat("four")
	same(t, "the tasks", chat.texts("user"), []string{"charge one", "two", "three", "four"})
	same(t, "the replies", chat.texts("assistant"), []string{"", toolResult, "two", "three"})
	same(t, "the charges", len(f.got(toolPath)), 1)
}

func TestRacingFollowUpsEachGetOnePlace(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() {
			if _, err := c.Submit(t.Context(), inThread("helper", "t", fmt.Sprint("task ", i/2))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()

	var newestFirst []string
	for filter := (api.Filter{Thread: "t", Limit: 7}); ; {
		page := ok(c.List(t.Context(), filter))(t)
		for _, run := range page.Runs {
			newestFirst = append(newestFirst, f.wait(c, run.ID, api.Succeeded).Output)
		}
		if filter.Cursor = page.NextCursor; filter.Cursor == "" {
			break
		}
	}
	told := f.lastChat("task").texts("user")
	same(t, "the runs", []int{len(newestFirst), len(told)}, []int{20, 20})
	for i, task := range told {
		same(t, "a place in the thread", task, newestFirst[len(told)-1-i])
	}
}

func TestThreadCommandsAreSafeToRepeat(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.ThreadQueue = 4
	ctx, c := t.Context(), f.open()
	defer f.hold(modelPath)()
	twice := func(command func() (api.Thread, error)) api.Thread {
		t.Helper()
		first := ok(command())(t)
		same(t, "the repeat", ok(command())(t), first)
		return first
	}
	thread := twice(func() (api.Thread, error) { return c.CreateThread(ctx, api.NewThread{Agent: "helper", Name: "t"}) })
	ids := f.follow(c, thread.ID, "1", "2", "3", "4", "5")
	_, err := c.Submit(ctx, inThread("helper", "t", "6"))
	refused(t, err, api.CodeOverloaded, "limits.thread_queue")

	<-f.arrived
	same(t, "the current run", twice(func() (api.Thread, error) { return c.InterruptThread(ctx, "t", "") }).Current, ids[1])
	<-f.arrived
	same(t, "the current run", twice(func() (api.Thread, error) { return c.InterruptThread(ctx, "t", ids[1]) }).Current, ids[2])
	<-f.arrived
	twice(func() (api.Thread, error) { return c.ClearThreadQueue(ctx, "t") })
	same(t, "the states", f.states(c, ids), "cancelled cancelled running cancelled cancelled")

	ids = append(ids[2:3], f.follow(c, "t", "6", "7")...)
	same(t, "the current run", twice(func() (api.Thread, error) { return c.StopThread(ctx, "t") }).Current, "")
	same(t, "the states", f.states(c, ids), "cancelled cancelled cancelled")
	same(t, "the attempts of a run that was queued", ok(c.Get(ctx, ids[1]))(t).Attempt, 0)

	same(t, "the title", twice(func() (api.Thread, error) { return c.RenameThread(ctx, "t", "On "+secret) }).Title, "On [REDACTED]")
	twice(func() (api.Thread, error) { return c.ArchiveThread(ctx, "t") })
	_, err = c.Submit(ctx, inThread("helper", "t", "8"))
	refused(t, err, api.CodeThreadArchived)
	count := func(filter api.ThreadFilter) int { return len(ok(c.Threads(ctx, filter))(t).Threads) }
	same(t, "the lists", []int{count(api.ThreadFilter{}), count(api.ThreadFilter{Archived: true})}, []int{0, 1})
	twice(func() (api.Thread, error) { return c.UnarchiveThread(ctx, "t") })

	ids = f.follow(c, "t", "8")
	<-f.arrived
	same(t, "the tasks, less those that never began", f.lastChat("8").texts("user"), []string{"1", "2", "3", "8"})
	mentions(t, f.lastChat("8").texts("assistant")[2], "was cancelled")
	twice(func() (api.Thread, error) { return c.DeleteThread(ctx, "t") })
	same(t, "the state", f.states(c, ids), "cancelled")
	same(t, "the list", count(api.ThreadFilter{}), 0)
	_, err = c.Submit(ctx, inThread("helper", "t", "9"))
	refused(t, err, api.CodeThreadNotFound, "deleted")
	same(t, "an old key's run", f.follow(c, "t", "8"), ids)
}

func TestAThreadIsItsSubjects(t *testing.T) {
	f := newFixture(t)
	ctx, ops := t.Context(), f.open()
	app := f.host.As(client)
	var ids []string
	for i := range 5 {
		ids = append(ids, ok(app.CreateThread(ctx, api.NewThread{Agent: "echo", Name: fmt.Sprint("t", i)}))(t).ID)
	}
	for _, stranger := range []api.Caller{{Tenant: "acme", Subject: "other", Role: api.RoleClient}, {Tenant: "other", Subject: "app", Role: api.RoleAdmin}} {
		c := f.host.As(stranger)
		_, read := c.Thread(ctx, ids[0])
		_, listed := c.List(ctx, api.Filter{Thread: ids[0]})
		_, deleted := c.DeleteThread(ctx, ids[0])
		_, joined := c.Submit(ctx, inThread("echo", ids[0], "task"))
		for _, err := range []error{read, listed, deleted, joined} {
			refused(t, err, api.CodeThreadNotFound)
		}
		same(t, "a stranger's list", len(ok(c.Threads(ctx, api.ThreadFilter{}))(t).Threads), 0)
		if ok(c.Submit(ctx, inThread("echo", "t0", "task")))(t).Thread == ids[0] {
			t.Error("two subjects share a name")
		}
	}
	_, err := ops.Submit(ctx, inThread("echo", ids[0], "task"))
	refused(t, err, api.CodeForbidden, "fork")
	for word, sub := range map[string]api.Submission{
		"echo": inThread("helper", "t0", "a"), "not valid": inThread("echo", "a b", "a"), "secret": inThread("echo", secret, "a"),
		"needs": {Key: "a", Agent: "echo", Task: "a", RequireIdle: true},
	} {
		_, err = app.Submit(ctx, sub)
		refused(t, err, api.CodeInvalidRequest, word)
	}

	first := ok(app.Threads(ctx, api.ThreadFilter{Limit: 3}))(t)
	rest := ok(app.Threads(ctx, api.ThreadFilter{Cursor: first.NextCursor}))(t)
	same(t, "the pages", []string{first.Threads[0].ID, rest.Threads[0].ID, rest.Threads[1].ID, rest.NextCursor}, []string{ids[4], ids[1], ids[0], ""})
	_, err = ops.Threads(ctx, api.ThreadFilter{Cursor: first.NextCursor})
	refused(t, err, api.CodeInvalidRequest, "cursor")
	_, err = app.Threads(ctx, api.ThreadFilter{Cursor: first.NextCursor, Archived: true})
	refused(t, err, api.CodeInvalidRequest, "cursor")
}

func TestAForkKeepsAThreadsHistoryAsItWas(t *testing.T) {
	f := newFixture(t)
	f.cfg.Limits.ThreadHistory = 100
	f.agent("helper", func(a *config.Agent) { a.Tools = []string{"ask_user"} })
	f.script("unfinished", []call{`ask_user {"question":"Well?"}`})
	ctx, c := t.Context(), f.open()
	f.wait(c, f.follow(c, "t", "one", "unfinished")[1], api.Waiting)
	fork := ok(c.Fork(ctx, "helper", api.NewFork{Name: "copy", Thread: "t"}))(t)
	same(t, "a repeat", ok(c.Fork(ctx, "helper", api.NewFork{Name: "copy", Thread: "t"}))(t), fork)
	_, err := c.Fork(ctx, "helper", api.NewFork{Name: "copy"})
	refused(t, err, api.CodeNameTaken)
	_, err = c.Fork(ctx, "echo", api.NewFork{Name: "other", Thread: "t"})
	refused(t, err, api.CodeInvalidRequest, "helper")
	ok(c.DeleteThread(ctx, "t"))(t)

	c = f.open()
	f.wait(c, ok(c.Submit(ctx, inThread("copy", "u", "two")))(t).ID, api.Succeeded)
	ok(c.Fork(ctx, "copy", api.NewFork{Name: "third", Thread: "u"}))(t)
	f.finish(c, "third", "three", api.Succeeded)
	same(t, "the tasks", f.lastChat("three").texts("user"), []string{"one", "two", "three"})

	f.wait(c, ok(c.Submit(ctx, inThread("copy", "u", strings.Repeat("x", 50))))(t).ID, api.Succeeded)
	run := f.wait(c, ok(c.Submit(ctx, inThread("copy", "u", "one too many")))(t).ID, api.Failed)
	refused(t, run.Error, api.CodeTooLarge, "limits.thread_history")
}
