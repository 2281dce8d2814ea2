package steps

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/tmaxmax/go-sse"
)

// ClaimEvents is the optional feature that gives runs events.
const ClaimEvents = "event-streams"

// An event is the part of one that the contract fixes.
type event struct {
	Offset int    `json:"offset"`
	Type   string `json:"type"`
	Text   string `json:"text"`
	// Tool is a name beyond the core. In the core it may be any JSON value.
	Tool any `json:"tool"`
}

// checkDense checks that events follow the offset after, with no gap or repeat.
func checkDense(events []event, after int) error {
	for i, e := range events {
		if want := after + i + 1; e.Offset != want {
			return fmt.Errorf("after offset %d came offset %d, not %d", want-1, e.Offset, want)
		}
	}
	return nil
}

// eventPages returns the events after an offset that the run has now.
func (w *World) eventPages(ctx context.Context, r *run, after int) (events []event, err error) {
	for range maxPages {
		reply, err := w.get(ctx, r.owner, fmt.Sprintf("%s/events?after=%d", r.path(), after+len(events)))
		if err != nil {
			return nil, err
		}
		var page struct {
			Events []event `json:"events"`
		}
		if err := json.Unmarshal(reply.Body, &page); err != nil {
			return nil, fmt.Errorf("want a page of events, but %s: %w", reply, err)
		}
		events = append(events, page.Events...)
		if err := checkDense(events, after); err != nil || len(page.Events) == 0 {
			return events, err
		}
	}
	return nil, fmt.Errorf("the events did not end within %d pages", maxPages)
}

// eventStream returns the events after an offset, up to when the run comes to rest.
func (w *World) eventStream(ctx context.Context, r *run, after int) (events []event, err error) {
	request := w.request(r.owner, http.MethodGet, r.path()+"/events", "")
	request.Header.Set("Accept", "text/event-stream")
	if after > 0 {
		request.Header.Set("Last-Event-ID", strconv.Itoa(after))
	}
	reply, err := w.do(ctx, request)
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK || mediaType(reply) != "text/event-stream" {
		return nil, fmt.Errorf("want 200 as text/event-stream, but %s as %q", reply, mediaType(reply))
	}
	for frame, err := range sse.Read(bytes.NewReader(reply.Body), nil) {
		if err == nil && frame.Data == "" {
			continue
		}
		var e event
		if err == nil {
			err = json.Unmarshal([]byte(frame.Data), &e)
		}
		if err != nil {
			return nil, fmt.Errorf("want a stream of JSON events, but %s: %w", reply, err)
		}
		if frame.LastEventID != strconv.Itoa(e.Offset) {
			return nil, fmt.Errorf("the event at offset %d has the id %q; want its offset", e.Offset, frame.LastEventID)
		}
		events = append(events, e)
	}
	return events, checkDense(events, after)
}

func (w *World) readEvents(ctx context.Context, name, how, resume string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	if resume == "" {
		r.events = nil
	}
	read := w.eventPages
	if how == "as a stream" {
		read = w.eventStream
	}
	events, err := read(ctx, r, len(r.events))
	r.events = append(r.events, events...)
	return err
}

// eventsAnd returns all of a run's events, and the run's given field.
func (w *World) eventsAnd(ctx context.Context, r *run, path string) (events []event, value string, err error) {
	reply, err := w.get(ctx, r.owner, r.path())
	if err != nil {
		return nil, "", err
	}
	events, err = w.eventPages(ctx, r, 0)
	return events, field(reply, path), err
}

func (w *World) eventsAreWhole(ctx context.Context, name string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	history, state, err := w.eventsAnd(ctx, r, "state")
	if err != nil {
		return err
	}
	if diff := cmp.Diff(history, r.events); diff != "" {
		return fmt.Errorf("the events read differ from the run's history (-history +read):\n%s", diff)
	}
	endings := slices.DeleteFunc(history, func(e event) bool { return !oneOf(finalStates, e.Type) })
	if len(endings) != 1 || endings[0].Type != state {
		return fmt.Errorf("want one event that ends the run, of type %q, but there are %+v", state, endings)
	}
	return nil
}

// spell returns the text that a reader of the events would be showing.
func spell(events []event) string {
	var text strings.Builder
	for _, e := range events {
		switch e.Type {
		case "text":
			text.WriteString(e.Text)
		case "model_called", "text_voided":
			text.Reset()
		}
	}
	return text.String()
}

func (w *World) eventsSay(ctx context.Context, name, what string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	if what == "show some text" {
		return w.eventsShowText(ctx, r)
	}
	return w.eventsSpellOutput(ctx, r)
}

func (w *World) eventsShowText(ctx context.Context, r *run) error {
	return w.eventually(ctx, func() error {
		events, err := w.eventPages(ctx, r, 0)
		if err == nil && spell(events) == "" {
			return notYet{fmt.Errorf("the events of run %q show no text: %+v", r.name, events)}
		}
		return err
	})
}

func (w *World) eventsShowResult(ctx context.Context, name, tool string) error {
	r, err := w.run(name)
	if err != nil {
		return err
	}
	return w.eventually(ctx, func() error {
		events, err := w.eventPages(ctx, r, 0)
		if err == nil && !slices.ContainsFunc(events, func(e event) bool { return e.Type == "tool_returned" && e.Tool == tool }) {
			return notYet{fmt.Errorf("the events of run %q show no result of tool %q: %+v", r.name, tool, events)}
		}
		return err
	})
}

func (w *World) eventsSpellOutput(ctx context.Context, r *run) error {
	events, output, err := w.eventsAnd(ctx, r, "output")
	if err != nil {
		return err
	}
	if diff := cmp.Diff(output, spell(events)); diff != "" {
		return fmt.Errorf("the events of run %q spell another text (-output +events):\n%s", r.name, diff)
	}
	return nil
}
