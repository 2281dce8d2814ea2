package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// changes is how far this host's memory has followed the ledger's topics.
type changes struct {
	// stamp is the ledger's, as of the last catching up that left nothing to do.
	stamp atomic.Uint64

	// turn is a lock that a context can give up on. It guards the rest.
	turn chan struct{}
	seen map[store.Topic]uint64
	// refused has the topics that this host could not take on, such as a plugin
	// that its config rejects. They are tried again after each lease.
	refused map[store.Topic]error
	triedAt time.Time
}

func newChanges() changes {
	return changes{turn: make(chan struct{}, 1), seen: map[store.Topic]uint64{}, refused: map[store.Topic]error{}}
}

// CatchUp returns once this host's memory and the ledger agree on all that either had
// before the call. If nothing has changed, that takes one read.
func (p *Peers) CatchUp(ctx context.Context) error {
	if p == nil {
		return nil
	}
	if err := p.host.Publish(ctx); err != nil {
		return err
	}
	term, ready := p.standing()
	stamp, err := p.Store.Stamp(ctx)
	if err == nil && stamp != p.changes.stamp.Load() {
		err = p.changes.exclusively(ctx, func() error { return p.refresh(ctx, stamp) })
	}
	if err == nil && !ready && term.Host != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.ready = p.ready || p.joined == term
		p.changed.send()
	}
	return err
}

func (c *changes) exclusively(ctx context.Context, f func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refresh is given a stamp that was read before it began. It fails only if storage or ctx does.
func (p *Peers) refresh(ctx context.Context, stamp uint64) error {
	c := &p.changes
	if stamp == c.stamp.Load() {
		return nil
	}
	stamps, err := p.Store.Stamps(ctx)
	if err != nil {
		return err
	}
	for topic, version := range stamps {
		if c.seen[topic] != version {
			if err := p.refreshTopic(ctx, topic); err != nil {
				return err
			}
			c.seen[topic] = version
		}
	}
	c.stamp.Store(stamp)
	return nil
}

func (p *Peers) refreshTopic(ctx context.Context, topic store.Topic) error {
	if topic.Kind == store.Hosts {
		return p.refreshMembers(ctx)
	}
	c, err := &p.changes, p.host.Refresh(ctx, topic)
	switch code := api.CodeOf(err); {
	case err == nil:
		delete(c.refused, topic)
	case ctx.Err() != nil, code == api.CodeStorageFailed, code == api.CodeShuttingDown:
		return err
	default:
		if c.refused[topic] == nil {
			p.Logger.Error("this host cannot take on a change that another made", "topic", string(topic.Kind), "tenant", topic.Tenant, "error", err)
		}
		c.refused[topic] = err
	}
	return nil
}

// followChanges is one look for news.
func (p *Peers) followChanges(ctx context.Context) error {
	if err := p.CatchUp(ctx); err != nil {
		return err
	}
	c := &p.changes
	return c.exclusively(ctx, func() (err error) {
		if time.Since(c.triedAt) >= p.Lease {
			c.triedAt = time.Now()
			for topic := range c.refused {
				err = errors.Join(err, p.refreshTopic(ctx, topic))
			}
		}
		return err
	})
}

// Announce follows a change to a topic. It returns once every other host has taken that on, or has
// lost its term and so can commit nothing until it has. An error does not undo the change.
func (p *Peers) Announce(ctx context.Context, topic store.Topic) error {
	if p == nil {
		return nil
	}
	// A host that joins after this read catches up before it does anything.
	members, err := p.Store.Members(ctx)
	if err != nil {
		return err
	}
	own, _ := p.standing()
	var group errgroup.Group
	for _, m := range members {
		if m.Host == own.Host {
			continue
		}
		group.Go(func() error {
			_, err := p.ask(ctx, m.Host, request{Topic: &topic})
			if coded, ok := errors.AsType[*api.Error](err); ok {
				return api.Errorf(coded.Code, "the change is stored, but may not be in force on host %s: %s", m.Host, coded.Message)
			} else if errors.Is(err, ErrGone) || errors.Is(err, errUnanswered) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// takeOn answers another host's announcement.
func (p *Peers) takeOn(ctx context.Context, topic store.Topic) error {
	if err := p.CatchUp(ctx); err != nil {
		return err
	}
	return p.changes.exclusively(ctx, func() error { return p.changes.refused[topic] })
}
