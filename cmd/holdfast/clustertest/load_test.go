//go:build linux

package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
)

const (
	// admitting bounds the keys that have had no answer yet.
	admitting                = 16
	firstPause, longestPause = 20 * time.Millisecond, 320 * time.Millisecond
)

// A load is the clients. It records each request and its answer.
type load struct {
	*fleet
	ctx     context.Context
	clients sync.WaitGroup
	slots   chan struct{}
	// unfinished counts the jobs that were added and are not done.
	unfinished atomic.Int64
	// clock orders the beginnings and ends of requests.
	clock atomic.Int64

	mu     sync.Mutex
	record record
}

func newLoad(f *fleet) *load {
	l := &load{fleet: f, ctx: f.t.Context(), slots: make(chan struct{}, admitting)}
	l.record.statuses = map[int]int{}
	f.t.Cleanup(l.clients.Wait)
	return l
}

// add begins the jobs in order, as fast as the hosts answer. It does not wait.
func (l *load) add(jobs ...*job) {
	for _, j := range jobs {
		j.answered, j.done = make(chan struct{}), make(chan struct{})
	}
	l.unfinished.Add(int64(len(jobs)))
	l.record.jobs = append(l.record.jobs, jobs...)
	l.clients.Go(func() {
		for _, j := range jobs {
			// A pinned job must reach its host however many others are stuck.
			if !j.pinned {
				l.slots <- struct{}{}
			}
			l.clients.Go(func() { l.work(j) })
		}
	})
}

// work plays a job's client. It goes on at the first answer, and leaves the
// other copies to theirs, which from a frozen host come only after the thaw.
func (l *load) work(j *job) {
	defer l.unfinished.Add(-1)
	defer close(j.done)
	var others sync.WaitGroup
	defer others.Wait()

	answers := make(chan op, hostCount+1)
	if j.pinned {
		answers <- l.submit(j, j.home, 0)
	}
	if j.sealsFirst {
		l.seal(j)
	} else if j.seals {
		others.Go(func() { l.seal(j) })
	}
	for i := range hostCount {
		others.Go(func() { answers <- l.submit(j, (j.home+i)%hostCount, 1) })
	}
	if j.looksUp {
		others.Go(func() {
			if j.agent != mainAgent {
				l.readAgent(j, j.home+2)
			}
			l.lookUp(j, j.home+1, 1)
		})
	}
	first := <-answers
	if close(j.answered); !j.pinned {
		<-l.slots
	}
	if first.run == "" {
		return
	}
	if j.cancelAfter > 0 {
		others.Go(func() {
			time.Sleep(j.cancelAfter)
			l.cancel(j, first.run, first.host+1)
		})
	}
	l.follow(j, first.run, first.host+1)
}

// follow waits for a run to stop, on one host after another.
func (l *load) follow(j *job, run string, host int) {
	for deadline := time.Now().Add(patience); l.ctx.Err() == nil && !l.t.Failed(); host++ {
		if j.streams {
			j.streamed = append(j.streamed, l.hosts[host%hostCount].stream(l.ctx, run, len(j.streamed))...)
		}
		switch seen := l.read(j, run, host); {
		case time.Now().After(deadline):
			l.t.Errorf("key %s: run %s is still %s", j.key, run, seen.State)
		case seen.State == api.Unknown && j.agent != mainAgent:
			time.Sleep(longestPause) // the seal is to end it
		case seen.State == api.Unknown && j.thread != "":
			// It would hold up its thread for good.
			l.cancel(j, run, host+1)
			return
		case !seen.State.Active():
			return
		}
	}
}

// ask repeats a request until it has an answer, and moves on by stride hosts
// each time. It records every attempt of unknown outcome that may have had an
// effect. The caller fills in the answer and records it.
func (l *load) ask(o op, stride int, r request) (op, reply) {
	deadline := time.Now().Add(patience)
	for pause := firstPause; l.ctx.Err() == nil; pause = min(2*pause, longestPause) {
		o.host %= hostCount
		o.call = l.clock.Add(1)
		res, err := l.hosts[o.host].do(l.ctx, r)
		o.end = l.clock.Add(1)
		if !errors.Is(err, errDown) {
			l.count(res.status)
			if res.definite() {
				return o, res
			}
			if r.method == http.MethodPost && res.status != http.StatusTooManyRequests {
				l.note(o)
			}
		}
		if time.Now().After(deadline) {
			l.t.Errorf("%s %s got no answer, and last from host%d: %v %v", r.method, r.path, o.host, res, err)
			break
		}
		o.host += stride
		time.Sleep(pause)
	}
	return o, reply{}
}

func (l *load) count(status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record.statuses[status]++
}

func (l *load) note(o op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record.history = append(l.record.history, o)
}

// decode fails the test unless the reply has that status and a fitting body.
func (l *load) decode(o op, res reply, status int, v any) bool {
	ok := res.status == status && json.Unmarshal(res.body, v) == nil
	if !ok && res.definite() {
		l.t.Errorf("key %s: host%d answered %s with %v", o.key, o.host, o.kind, res)
	}
	return ok
}

func (j *job) op(kind opKind, host int) op {
	return op{kind: kind, agent: j.agent, key: j.key, host: host}
}

func (l *load) submit(j *job, host, stride int) op {
	o := j.op(opSubmit, host)
	o.body = j.bodies[host]
	r := submitRequest(j.key, api.Submission{Agent: j.agent, Task: j.task(o.body), Thread: j.thread})
	if j.waits && host != j.home {
		r.path += "?wait=2s"
	}
	o, res := l.ask(o, stride, r)
	var run api.Run
	var problem api.Error
	_ = json.Unmarshal(res.body, &problem) // a run has no code
	switch {
	case problem.Code == api.CodeKeyConflict:
		o.outcome, o.run = conflicted, problem.RunID
	case problem.Code == api.CodeAgentSealed:
		o.outcome = sealed
	case res.status == http.StatusCreated && l.decode(o, res, http.StatusCreated, &run):
		o.outcome, o.run = admitted, run.ID
	case l.decode(o, res, http.StatusOK, &run):
		o.outcome, o.run = replayed, run.ID
	}
	l.note(o)
	if run.ID != "" {
		// The run that a reply shows is read after the admission, and much later if it waits.
		o.kind = opRead
		l.note(o.seeing(run))
	}
	return o
}

// askRun is for a request that is answered with the run.
func (l *load) askRun(o op, r request) (run api.Run) {
	if o, res := l.ask(o, 1, r); l.decode(o, res, http.StatusOK, &run) {
		l.note(o.seeing(run))
	}
	return run
}

func (l *load) read(j *job, run string, host int) api.Run {
	return l.askRun(j.op(opRead, host), request{method: http.MethodGet, path: "/v1/runs/" + run + "?wait=2s"})
}

func (l *load) cancel(j *job, run string, host int) {
	l.askRun(j.op(opCancel, host), request{method: http.MethodPost, path: "/v1/runs/" + run + "/cancel"})
}

// lookUp returns the key's run, which has no id if there is none.
func (l *load) lookUp(j *job, host, stride int) (run api.Run) {
	var page api.RunPage
	o, res := l.ask(j.op(opLookUp, host), stride, request{method: http.MethodGet, path: "/v1/runs?agent=" + j.agent + "&key=" + j.key})
	if l.decode(o, res, http.StatusOK, &page) {
		if len(page.Runs) > 0 {
			run = page.Runs[0]
		}
		l.note(o.seeing(run))
	}
	return run
}

func (l *load) seal(j *job) {
	l.askAgent(j.op(opSeal, j.home), request{method: http.MethodPost, path: "/v1/agents/" + j.agent + "/seal", body: struct{}{}})
}

func (l *load) readAgent(j *job, host int) {
	l.askAgent(j.op(opReadAgent, host), request{method: http.MethodGet, path: "/v1/agents/" + j.agent})
}

func (l *load) askAgent(o op, r request) {
	var agent api.Agent
	if o, res := l.ask(o, 1, r); l.decode(o, res, http.StatusOK, &agent) {
		if o.outcome = active; agent.State == api.AgentSealed {
			o.outcome = sealed
		}
		l.note(o)
	}
}

// get is for a read that is no part of the history.
func (l *load) get(host int, path string, v any) bool {
	o, res := l.ask(op{kind: opKind(path), host: host}, 1, request{method: http.MethodGet, path: path})
	return l.decode(o, res, http.StatusOK, v)
}

// finish waits for the clients, and then reads every key back from every host.
func (l *load) finish() *record {
	l.clients.Wait()
	if l.t.Failed() {
		l.t.FailNow()
	}
	r := &l.record
	r.endings = make([]ending, len(r.jobs))
	var readers errgroup.Group
	readers.SetLimit(admitting)
	for i, j := range r.jobs {
		readers.Go(func() error {
			r.endings[i] = l.readBack(j)
			return nil
		})
	}
	_ = readers.Wait()
	for cursor, more := "", true; more; {
		var page api.RunPage
		more = l.get(0, "/v1/runs?limit=500&cursor="+url.QueryEscape(cursor), &page) && page.NextCursor != ""
		cursor = page.NextCursor
		for _, run := range page.Runs {
			r.listed = append(r.listed, run.ID)
		}
	}
	return r
}

func (l *load) readBack(j *job) ending {
	e := ending{job: j}
	for host := range hostCount {
		e.views[host] = l.lookUp(j, host, 0)
	}
	for more := e.run().ID != ""; more; {
		var page api.EventPage
		more = l.get(j.home, fmt.Sprintf("/v1/runs/%s/events?after=%d", e.run().ID, len(e.events)), &page) && page.More
		e.events = append(e.events, page.Events...)
	}
	return e
}
