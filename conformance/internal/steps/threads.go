package steps

import (
	"context"
	"fmt"
	"net/http"
)

// begins asks for a thread under the scenario's name for it, and keeps names and ids one to one.
func (w *World) begins(ctx context.Context, caller, verb, name, agent string) error {
	if err := w.expand(&name); err != nil {
		return err
	}
	body := fmt.Sprintf(`{"agent":%s,"name":%s}`, jsonString(agent), jsonString(name))
	if err := w.act(ctx, caller, verb, "/v1/threads", body, "201"); err != nil {
		return err
	}
	reply := w.replies[0]
	if reply.Status != http.StatusOK && reply.Status != http.StatusCreated {
		return nil
	}
	id := field(reply, "id")
	if id == "" {
		return fmt.Errorf(`want a thread with an "id", but %s`, reply)
	}
	for other, otherID := range w.threads {
		if (other == name) != (otherID == id) {
			return fmt.Errorf("thread %q is %s, but %s", other, otherID, reply)
		}
	}
	w.threads[name] = id
	return nil
}

// threadMember returns the member that names a thread in a request's body, after a comma.
func (w *World) threadMember(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if w.threads[name] == "" {
		return "", kitErrorf("no step has named a thread %q", name)
	}
	return fmt.Sprintf(`,"thread":%s`, jsonString(w.threads[name])), nil
}
