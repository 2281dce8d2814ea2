package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/store"
)

// homeFile names a data directory to the other hosts. A host's name is that, a '-', and more for each term.
const homeFile = "host.id"

const nameLength = 8

// ErrLapsed is the answer of a host that is between terms.
func ErrLapsed() error {
	return api.Errorf(api.CodeStorageFailed, "this host was out of touch with the ledger, and is joining again; repeat the same request")
}

// arrive begins the first term. The directory's lock proves that any earlier host of it is dead, so nobody need wait for that one's lease.
func (p *Peers) arrive(ctx context.Context) error {
	text, err := os.ReadFile(p.Dir.Path(homeFile))
	if p.home = strings.TrimSpace(string(text)); err != nil || len(p.home) != nameLength || name.Check("host", p.home) != nil {
		p.home = newName()
		if err := p.Dir.Replace(homeFile, []byte(p.home+"\n")); err != nil {
			return err
		}
	}
	members, err := p.Store.Members(ctx)
	if err != nil {
		return err
	}
	// The new term comes first, so that this host gets its share of the runs.
	if err := p.join(); err != nil {
		return err
	}
	for _, m := range members {
		if strings.HasPrefix(m.Host, p.home+"-") {
			err = errors.Join(err, p.Store.Leave(m.Host))
		}
	}
	return err
}

func newName() string { return strings.ToLower(rand.Text()[:nameLength]) }

func (p *Peers) join() error {
	began := time.Now()
	term, err := p.Store.Join(store.Member{Host: p.home + "-" + newName(), Lease: int64(p.Lease), Standby: p.Standby, Root: p.Root})
	if err != nil {
		return err
	}
	p.Logger.Info("joined the ledger's hosts", "host", term.Host)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.joined, p.ready, p.beatAt = term, false, began
	return nil
}

// lapse notes that another host has ended a term of this one.
func (p *Peers) lapse(term store.Term) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.joined != term || p.life.Err() != nil {
		return
	}
	p.Logger.Warn("this host was silent for too long, and has lost its runs to the others; it joins again", "host", term.Host)
	p.joined, p.ready = store.Term{}, false
	p.lapses.Add(1)
	p.lapsed.send()
	p.changed.send()
}

func (p *Peers) standing() (joined store.Term, ready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.joined, p.ready
}

// Term returns the one in which the host may take on runs. It has caught up with all that happened before that began.
func (p *Peers) Term() (store.Term, error) {
	if p == nil {
		return store.Term{}, nil
	}
	if term, ready := p.standing(); ready {
		return term, nil
	}
	return store.Term{}, ErrLapsed()
}

// Confirm asks the ledger whether a term has yet to end.
func (p *Peers) Confirm(ctx context.Context, term store.Term) (bool, error) {
	if p == nil {
		return true, nil
	}
	holds, err := p.Store.IsMember(ctx, term.Host)
	if err == nil && !holds {
		p.lapse(term)
	}
	return holds, err
}

// Likely is [Peers.Confirm], but takes a recent beat's word. It spares a host that was
// frozen from acting on what it knew before. No promise rests on it.
func (p *Peers) Likely(ctx context.Context, term store.Term) (bool, error) {
	if p == nil {
		return true, nil
	}
	p.mu.Lock()
	current, recent := p.joined == term, time.Since(p.beatAt) < p.Lease/2
	p.mu.Unlock()
	if !current || recent {
		return current, nil
	}
	return p.Confirm(ctx, term)
}
