package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A letter is posted, taken, answered, and then dropped by its sender. It is taken
// by a commit before anything is done about it. So if its addressee dies, the sender
// can tell one that was certainly not acted on from one that may have been.

// patience is how many leases a sender waits. A dead addressee is evicted in one.
const patience = 3

var (
	// ErrGone means that a host's term has ended, and it did nothing about the request.
	ErrGone = errors.New("the host has gone")

	errUnanswered = errors.New("the host went before it answered")
)

// A request has one field set. Its JSON and the reply's are a format, as [run.Order]'s is.
type request struct {
	Topic *store.Topic `json:"topic,omitempty"`
	Run   *RunRequest  `json:"run,omitempty"`
}

// A RunRequest is for a run's owner.
type RunRequest struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	// Order is nil to ask for the run's leases.
	Order *run.Order `json:"order,omitempty"`
}

type reply struct {
	Leases api.Leases `json:"leases"`
	Error  *api.Error `json:"error,omitempty"`
}

// Forward has a run's owner carry out a request. If that is dead, it returns [ErrGone] once its term has ended.
func (p *Peers) Forward(ctx context.Context, owner string, req RunRequest) (api.Leases, error) {
	p.forwarded.Add(1)
	leases, err := p.ask(ctx, owner, request{Run: &req})
	if errors.Is(err, errUnanswered) && req.Order == nil {
		err = ErrGone
	} else if errors.Is(err, errUnanswered) {
		err = api.Errorf(api.CodeStorageFailed, "the run's host stopped, and the outcome is unknown; repeat the same request")
	}
	return leases, err
}

func (p *Peers) ask(ctx context.Context, to string, req request) (api.Leases, error) {
	term, err := p.Term()
	if err != nil {
		return api.Leases{}, err
	}
	body, err := json.Marshal(req)
	if err != nil {
		return api.Leases{}, err
	}
	return store.Await(ctx, p.Store, func() (api.Leases, error) {
		l := store.NewLetter(term.Host, to, body)
		defer func() { go p.drop(l.Key) }()
		if err := p.Store.SaveLetter(ctx, term, l); errors.Is(err, store.ErrConflict) {
			return api.Leases{}, ErrLapsed()
		} else if err != nil {
			return api.Leases{}, err
		}
		return p.awaitReply(ctx, to, l.Key)
	})
}

// drop keeps trying, since a letter holds a caller's text. If this host goes, another drops it.
func (p *Peers) drop(key []byte) {
	for p.Store.DropLetter(p.life, key) != nil {
		if !sleep(p.life, p.Lease/beatsPerLease, nil) {
			return
		}
	}
}

func (p *Peers) awaitReply(ctx context.Context, to string, key []byte) (none api.Leases, _ error) {
	deadline := time.Now().Add(patience * p.Lease)
	for pause := p.Poll / 8; sleep(ctx, pause, nil); pause = min(2*pause, p.Poll) {
		// In this order, since a letter does not change once its addressee has gone.
		alive, err := p.Store.IsMember(ctx, to)
		if err != nil {
			return none, err
		}
		switch l, err := p.Store.Letter(ctx, key); {
		case err != nil:
			return none, err
		case l == nil:
			return none, ErrLapsed()
		case l.Answered:
			return decodeReply(l.Body)
		case !alive && l.Taken:
			return none, errUnanswered
		case !alive:
			return none, ErrGone
		case time.Now().After(deadline) || p.life.Err() != nil:
			return none, api.Errorf(api.CodeStorageFailed, "host %s has not answered, and the outcome is unknown; repeat the same request", to)
		}
	}
	return none, ctx.Err()
}

func decodeReply(body []byte) (api.Leases, error) {
	var r reply
	if err := json.Unmarshal(body, &r); err != nil || r.Error == nil {
		return r.Leases, err
	}
	return r.Leases, r.Error
}

// openLetters takes those that are new, and has each answered.
func (p *Peers) openLetters(ctx context.Context) error {
	term, err := p.Term()
	if err != nil {
		return err
	}
	letters, err := p.Store.Inbox(ctx, term.Host)
	var taking sync.WaitGroup
	for _, l := range letters {
		taking.Go(func() {
			body := l.Body
			if l.Taken, l.Body = true, nil; p.Store.SaveLetter(ctx, term, l) == nil {
				go p.answer(term, l, body)
			}
		})
	}
	taking.Wait()
	return err
}

func (p *Peers) answer(term store.Term, l *store.Letter, body []byte) {
	var r reply
	var err error
	if r.Leases, err = p.serve(body); err != nil {
		var coded bool
		if r.Error, coded = errors.AsType[*api.Error](err); !coded {
			p.Logger.Error("another host's request failed", "error", err)
			r.Error = api.Errorf(api.CodeInternal, "the request failed on host %s, whose log says why", term.Host)
		}
	}
	// The sender has given up, or will.
	if p.life.Err() != nil {
		return
	}
	l.Answered = true
	l.Body, _ = json.Marshal(r)             // plain data
	_ = p.Store.SaveLetter(p.life, term, l) // as above
}

func (p *Peers) serve(body []byte) (api.Leases, error) {
	var req request
	switch err := json.Unmarshal(body, &req); {
	case err == nil && req.Topic != nil:
		return api.Leases{}, p.takeOn(p.life, *req.Topic)
	case err == nil && req.Run != nil && (req.Run.Order == nil || req.Run.Order.Input() != nil):
		return p.host.Serve(p.life, *req.Run)
	}
	return api.Leases{}, api.Errorf(api.CodeWrongState, "the run's host has an older Holdfast, which cannot do that; upgrade it")
}
