package steps

import (
	"context"
	"fmt"
	"net/http"
)

// deleteWhenFree has a run's owner ask for its deletion until the server no longer needs it.
func (w *World) deleteWhenFree(ctx context.Context, name string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	return w.eventually(ctx, func() error {
		if err := w.send(ctx, w.request(r.owner, http.MethodDelete, r.path(), "")); err != nil {
			return err
		}
		reply := w.replies[0]
		if reply.Status == http.StatusOK {
			return nil
		}
		err := fmt.Errorf("want run %q to be deleted, but %s", name, reply)
		if reply.Status == http.StatusConflict {
			return notYet{err}
		}
		return err
	})
}
