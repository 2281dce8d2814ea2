package backup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/run"
	"github.com/holdfast/holdfast/host/internal/seal"
	"github.com/holdfast/holdfast/host/internal/store"
)

// holdRuns makes each unfinished tree unknown if its root writes. No child writes unless its root does.
func holdRuns(ctx context.Context, st *store.Store, seals *seal.Set, report *api.Restore) error {
	unfinished, err := st.Unfinished(ctx)
	if err != nil {
		return err
	}
	slices.SortStableFunc(unfinished, func(a, b store.Unfinished) int { return cmp.Compare(a.Head.Depth, b.Head.Depth) })
	sealed := func(o *run.Origin) bool {
		_, found := seals.Find(o.Tenant, o.Agent, o.Ancestry())
		return found
	}
	trees := map[string][]store.Unfinished{}
	var roots []*run.Head
	for i, u := range unfinished {
		h := &unfinished[i].Head
		if trees[h.RootID()] = append(trees[h.RootID()], u); h.Root == "" && !h.State.Final() {
			roots = append(roots, h)
		}
		if h.DeliveryDue() && !sealed(&h.Origin) {
			report.Deliveries++
		}
	}

	// Enough at once to fill a commit.
	var group errgroup.Group
	group.SetLimit(64)
	held, errs := make([]bool, len(roots)), make([]error, len(roots))
	for i, root := range roots {
		group.Go(func() error { held[i], errs[i] = holdTree(ctx, st, trees[root.ID]); return nil })
	}
	_ = group.Wait() // each has its own error
	report.Unknown = []api.RestoredRun{}
	for i, root := range roots {
		switch named := (api.RestoredRun{Tenant: root.Tenant, ID: root.ID, Agent: root.Agent}); {
		case api.CodeOf(errs[i]) == api.CodeRecordDamaged:
			report.Damaged = append(report.Damaged, named)
		case errs[i] != nil:
			return errs[i]
		// The next host cancels one that is sealed.
		case held[i] && !sealed(&root.Origin):
			report.Unknown = append(report.Unknown, named)
		}
	}
	return nil
}

func holdTree(ctx context.Context, st *store.Store, tree []store.Unfinished) (held bool, _ error) {
	if policy, err := st.Policy(ctx, tree[0].Head.Policy); err != nil || !policy.Writes {
		return false, err
	}
	states := make([]run.State, len(tree))
	for i, u := range tree {
		var err error
		if states[i], err = st.Replay(ctx, u.Head); err != nil {
			return false, err
		}
	}
	changes, err := run.Restore(states, st.Incarnation(), time.Now().UnixMicro())
	if err != nil {
		return false, err
	}
	var writes []store.Write
	for i, c := range changes {
		if len(c.Events) > 0 {
			writes = append(writes, store.Write{Commit: &store.Commit{Head: c.State.Head, Events: c.Events}, Version: tree[i].Version})
		}
	}
	_, err = st.SaveRuns(writes, nil)
	return true, err
}
