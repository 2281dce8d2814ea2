package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"time"

	"github.com/holdfast/holdfast/host/internal/store"
)

// reconcilePause is the wait after a takeover has failed.
const reconcilePause = 500 * time.Millisecond

// A View is the cluster as this host last saw it. Views differ for a moment
// after each change, and each host acts on every new one, so no run is missed.
type View struct {
	// Term is zero if the host may own nothing now.
	Term    store.Term
	Members store.Members
}

// Heir returns the host that a piece of work falls to, if there is any. Of those that
// run things it is the one whose name, hashed with the work's, is highest.
func Heir(members store.Members, work string) (chosen string) {
	var highest [sha256.Size]byte
	for _, m := range members {
		if sum := sha256.Sum256([]byte(m.Host + "/" + work)); !m.Standby && bytes.Compare(sum[:], highest[:]) > 0 {
			chosen, highest = m.Host, sum
		}
	}
	return chosen
}

// Mine reports whether a piece of work falls to this host.
func (v View) Mine(work string) bool {
	return v.Term.Host != "" && Heir(v.Members, work) == v.Term.Host
}

// Mine is [View.Mine] as things stand. It is a way to share work, and no lock.
func (p *Peers) Mine(work string) bool { return p == nil || p.view().Mine(work) }

func (p *Peers) view() View {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ready {
		return View{Members: p.members}
	}
	return View{p.joined, p.members}
}

func (p *Peers) refreshMembers(ctx context.Context) error {
	// The term is read first, or it might be newer than the list.
	term, _ := p.standing()
	members, err := p.Store.Members(ctx)
	if err != nil {
		return err
	}
	if term.Host != "" && !members.Has(term.Host) {
		p.lapse(term)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.members = members
	p.changed.send()
	return nil
}

func (p *Peers) keepReconciling() {
	for {
		select {
		case <-p.changed:
		case <-p.working.Done():
			return
		}
		if err := p.reconcile(p.working); err != nil && sleep(p.working, reconcilePause, nil) {
			if p.Store.Err() == nil {
				p.Logger.Warn("taking over another host's runs failed, and is tried again", "error", err)
			}
			p.changed.send()
		}
	}
}

func (p *Peers) reconcile(ctx context.Context) error {
	v := p.view()
	if err := p.host.Reconcile(ctx, v); err != nil || !v.Mine("dead letters") {
		return err
	}
	return p.Store.DropDeadLetters(ctx, v.Members)
}
