package thread

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/query"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/store"
)

// A Command acts on a thread, under its lock. Each is safe to repeat, and a
// repeat finishes one that a crash cut short.
type Command func(ctx context.Context, t *store.Thread) error

// Do carries out a command on a thread that the caller has read, and returns the thread as it then is.
func (k *Keeper) Do(ctx context.Context, read *store.Thread, command Command) (t *store.Thread, err error) {
	err = untilNoConflict(func() error {
		var unlock func()
		if t, unlock, err = k.lock(ctx, read.Tenant, read.ID); err != nil {
			return err
		}
		defer unlock()
		if t == nil {
			return query.ErrThreadNotFound()
		}
		if t.Deleted {
			return nil
		}
		return command(ctx, t)
	})
	return t, err
}

// untilNoConflict is for the write of another host, or of a caller who gave up on failing storage and let go of the lock.
func untilNoConflict(f func() error) error {
	for {
		if err := f(); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// Rename sets the title.
func (k *Keeper) Rename(title string) Command {
	return k.change(func(t *store.Thread) { t.Title = title })
}

// Archive closes the thread to new runs, or opens it again. Those that it has go on.
func (k *Keeper) Archive(archived bool) Command {
	return k.change(func(t *store.Thread) { t.Archived = archived })
}

func (k *Keeper) change(edit func(*store.Thread)) Command {
	return func(ctx context.Context, t *store.Thread) error {
		was := *t
		if edit(t); *t == was {
			return nil
		}
		t.UpdatedAt = time.Now().UnixMicro()
		return k.save(ctx, t)
	}
}

// Interrupt cancels one run, so that the next goes on. With no id that is the
// current run, but only once until another is admitted: a repeat must not take
// the run that the first made room for.
func (k *Keeper) Interrupt(by, id string) Command {
	return func(ctx context.Context, t *store.Thread) error {
		if id == "" && t.Interrupted == "" {
			open, err := k.Store.OpenRuns(ctx, t)
			if err != nil || len(open) == 0 {
				return err
			}
			if err := k.change(func(t *store.Thread) { t.Interrupted = open[0] })(ctx, t); err != nil {
				return err
			}
		}
		head, err := k.Store.Head(ctx, t.Tenant, cmp.Or(id, t.Interrupted))
		if err != nil {
			return err
		}
		if head == nil || head.Thread != t.ID {
			return api.Errorf(api.CodeRunNotFound, "the thread has no such run; leave it out to interrupt the current one")
		}
		return k.Engine.Apply(ctx, &head.Origin, run.Order{Cancel: &run.Cancel{By: by}})
	}
}

// Stop cancels all unfinished runs.
func (k *Keeper) Stop(by string) Command { return k.cancelFrom(0, run.Cancel{By: by}) }

// ClearQueue cancels the runs that wait behind the current one.
func (k *Keeper) ClearQueue(by string) Command {
	return k.cancelFrom(1, run.Cancel{By: by, Unstarted: true})
}

// cancelFrom goes from the last run to the first, so that no cancel lets another run start.
func (k *Keeper) cancelFrom(place int, cancel run.Cancel) Command {
	return func(ctx context.Context, t *store.Thread) error {
		open, err := k.openRuns(ctx, t)
		if err != nil {
			return err
		}
		for _, o := range slices.Backward(open[min(place, len(open)):]) {
			if err := k.Engine.Apply(ctx, o, run.Order{Cancel: &cancel}); err != nil {
				return err
			}
		}
		return nil
	}
}

// Delete stops the thread, and leaves only a tombstone. Its runs may then be deleted or expire, as any run may.
func (k *Keeper) Delete(by string) Command {
	return func(ctx context.Context, t *store.Thread) error {
		if err := k.Stop(by)(ctx, t); err != nil {
			return err
		}
		return k.change(func(t *store.Thread) { t.Deleted, t.Title = true, "" })(ctx, t)
	}
}

// openRuns leaves out a run that is damaged, since nothing can be done about it.
func (k *Keeper) openRuns(ctx context.Context, t *store.Thread) (open []*run.Origin, _ error) {
	ids, err := k.Store.OpenRuns(ctx, t)
	for _, id := range ids {
		if head, err := k.Store.Head(ctx, t.Tenant, id); head != nil {
			open = append(open, &head.Origin)
		} else if err != nil && api.CodeOf(err) != api.CodeRecordDamaged {
			return nil, err
		}
	}
	return open, err
}
