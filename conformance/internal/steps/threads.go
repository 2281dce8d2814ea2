package steps

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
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

// storedAtMost counts filler by the piece, since a store cuts a long text into pages.
func (w *World) storedAtMost(text string, most int) error {
	if err := w.expand(&text); err != nil {
		return err
	}
	perCopy := strings.Count(text, filler)
	if perCopy == 0 {
		return kitErrorf("only filler can be counted")
	}
	files, err := w.target.Stored()
	if err != nil {
		return inconclusivef("the kit could not read the store: %w", err)
	}
	pieces := 0
	for _, content := range files {
		pieces += bytes.Count(content, []byte(filler))
	}
	switch copies := (pieces + perCopy/2) / perCopy; {
	case copies == 0:
		return inconclusivef("the text is nowhere in the store. If that is compressed, encrypted or elsewhere, give a command that dumps it")
	case copies > most:
		return fmt.Errorf("the store holds %d copies of the text; want at most %d", copies, most)
	}
	return nil
}
