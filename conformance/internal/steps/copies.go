package steps

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/conformance/internal/client"
	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// A cluster is the copies of the server, and the storage that they share.
// Outside the profile "cluster" it has one copy.
type cluster struct {
	copies      []*instance // by number, less one
	storeEnv    []string
	removeStore func() error // nil unless [Config.NewStore] made it
	route
}

func (w *World) openStore(ctx context.Context) (err error) {
	if err := w.target.EmptyOutside(ctx); err != nil || w.config.NewStore == nil {
		return blame(err)
	}
	if w.storeEnv, w.removeStore, err = w.config.NewStore(ctx, w.target.Store); err != nil {
		w.removeStore = nil
		return kitErrorf("make the shared storage: %w", err)
	}
	return nil
}

// closeCopies ends the first copy last, since the shared storage is reset with it.
func (w *World) closeCopies() (err error) {
	for _, c := range slices.Backward(w.copies) {
		err = errors.Join(err, blame(w.about(c, c.target.Close())))
	}
	if w.removeStore != nil {
		if removeErr := w.removeStore(); removeErr != nil {
			err = errors.Join(err, kitErrorf("remove the shared storage: %w", removeErr))
		}
	}
	return err
}

// copy returns the copy with the number, which begins as one that was never started.
func (w *World) copy(n int) (*instance, error) {
	if !w.needs.cluster || n < 1 {
		return nil, kitErrorf("there is no copy %d; only the profile cluster has copies, and they count from 1", n)
	}
	for next := len(w.copies) + 1; next <= n; next++ {
		t, err := w.copies[0].target.Copy(w.logOf(next))
		if err != nil {
			return nil, kitErrorf("%w", err)
		}
		w.copies = append(w.copies, &instance{target: t, client: w.clientOf(t, next), down: true})
	}
	return w.copies[n-1], nil
}

// serving returns the copies that owe an answer to every request.
func (w *World) serving() []*instance {
	return slices.DeleteFunc(slices.Clone(w.copies), func(c *instance) bool { return c.down || c.frozen || c.thawed })
}

func (w *World) logOf(n int) *timeline.Timeline {
	if !w.needs.cluster {
		return w.log
	}
	return w.log.About(fmt.Sprint("copy ", n))
}

func (w *World) clientOf(t *target.Target, n int) *client.Client {
	patience := w.config.Patience
	if w.needs.cluster {
		patience += w.config.Takeover // a reply may have to wait for one
	}
	return client.New(t.Address, patience, w.logOf(n))
}

// about says in an error which copy it concerns.
func (w *World) about(c *instance, err error) error {
	if err == nil || !w.needs.cluster {
		return err
	}
	return fmt.Errorf("on copy %d: %w", slices.Index(w.copies, c)+1, err)
}

func (w *World) output() string {
	if !w.needs.cluster {
		return w.target.Output()
	}
	var all strings.Builder
	for i, c := range w.copies {
		fmt.Fprintf(&all, "--- copy %d ---\n%s", i+1, c.target.Output())
	}
	return all.String()
}

// changeCopies does what a step says to copies such as "1, 2 and 3".
func (w *World) changeCopies(ctx context.Context, numbers, change, when string) error {
	var chosen []*instance
	for n := range strings.SplitSeq(strings.ReplaceAll(numbers, " and ", ", "), ", ") {
		c, err := w.copy(number(n, 0))
		if err != nil {
			return err
		}
		chosen = append(chosen, c)
	}
	return w.at(ctx, when, func(ctx context.Context) error {
		if change == "started" {
			return w.startAtOnce(ctx, chosen)
		}
		return w.onEach(chosen, func() error { return w.signal(ctx, change) })
	})
}

func (w *World) startAtOnce(ctx context.Context, chosen []*instance) error {
	errs := make([]error, len(chosen))
	var all sync.WaitGroup
	for i, c := range chosen {
		all.Go(func() { errs[i] = w.about(c, w.startCopy(ctx, c)) })
	}
	all.Wait()
	return errors.Join(errs...)
}

func (w *World) signal(ctx context.Context, change string) error {
	switch change {
	case "frozen":
		err := w.target.Freeze(ctx)
		if errors.Is(err, target.ErrNotFrozen) {
			w.down = true // if the kill command has ended it, that is no fault of the server's
			return inconclusivef("%w", err)
		}
		w.frozen, w.modes[modeFreeze] = true, true
		return err
	case "thawed":
		w.frozen, w.thawed = false, true
		return w.target.Thaw(ctx)
	}
	w.frozen, w.thawed = false, false
	return w.server(ctx, "is "+change)
}

// servesAgain waits for a thawed copy to admit a run, and sees that to its end.
// Its health says too little: it may not yet know how long it was away.
func (w *World) servesAgain(ctx context.Context, n int) error {
	c, err := w.copy(n)
	if err != nil {
		return err
	}
	return w.onEach([]*instance{c}, func() error {
		err := w.eventually(ctx, func() error {
			reply, err := w.do(ctx, w.requestFor(w.newProbe(barrierTask)))
			if err != nil {
				return notYet{err}
			}
			if reply.Status >= http.StatusInternalServerError {
				return notYet{fmt.Errorf("want it to serve again, but %s", reply)}
			}
			_, err = runOf(reply, admits)
			return err
		})
		if err != nil {
			return err
		}
		c.thawed = false
		return w.probe(ctx, barrierTask, "Done.")
	})
}
