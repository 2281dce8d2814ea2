package cluster

import (
	"cmp"
	"errors"
	"time"

	"github.com/holdfast/holdfast/host/internal/store"
)

const beatsPerLease = 10

// A pulse is what this host has seen of another's beats.
type pulse struct {
	beat uint64
	// silence counts only the time in which this host's own beats got through. So
	// neither an outage of the ledger nor a freeze of this host is held against another.
	silence time.Duration
}

// keepBeating keeps the host a member until it leaves, and evicts those that have stopped.
func (p *Peers) keepBeating() {
	defer close(p.beating)
	interval, pulses, last := p.Lease/beatsPerLease, map[string]pulse{}, time.Now()
	for sleep(p.life, interval, p.lapsed) {
		term, _ := p.standing()
		if term.Host == "" {
			_ = p.join() // tried again at the next beat
			continue
		}
		if p.beat(term) {
			pulses, last = p.listen(term, pulses, min(time.Since(last), 2*interval)), time.Now()
		}
	}
}

// beat waits out an outage, as any write does.
func (p *Peers) beat(term store.Term) bool {
	began := time.Now()
	err := p.Store.Beat(term)
	if errors.Is(err, store.ErrConflict) {
		p.lapse(term)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.beatAt = began
	}
	return err == nil
}

// listen returns the other hosts' pulses as they now are, and evicts each that has been silent for its lease.
func (p *Peers) listen(own store.Term, before map[string]pulse, elapsed time.Duration) map[string]pulse {
	members, err := p.Store.Members(p.life)
	if err != nil {
		return before
	}
	beats, err := p.Store.Beats(p.life)
	if err != nil {
		return before
	}
	pulses := map[string]pulse{}
	for _, m := range members {
		now := pulse{beat: beats[m.Host]}
		if was, known := before[m.Host]; known && was.beat == now.beat {
			now.silence = was.silence + elapsed
		}
		pulses[m.Host] = now
		if m.Host != own.Host && now.silence >= cmp.Or(time.Duration(m.Lease), p.Lease) && p.Store.Evict(m.Host, now.beat) == nil {
			p.Logger.Warn("another host has been silent for its lease, and loses its runs", "host", m.Host)
			p.evictions.Add(1)
		}
	}
	return pulses
}
