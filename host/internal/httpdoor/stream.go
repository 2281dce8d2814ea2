package httpdoor

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/catalog"
)

// keepAlive is well inside the minute of silence after which proxies and clients give up.
const keepAlive = 15 * time.Second

type stream struct {
	streaming bool
	// writing keeps a keep-alive from falling inside an event, or after the handler's end.
	writing sync.Mutex
	quiet   *time.Timer
}

var errEnded = errors.New("the adapter has ended the stream")

// follow sends all of a stream but its last outcome, which it returns.
func (x *exchange) follow(outcome *abi.Encode, run *api.Run) (*abi.Encode, error) {
	if agent, err := x.Service.Agent(x.Ctx, x.Caller, run.Agent); err == nil {
		outcome.Agents = []abi.Agent{catalog.AgentOf(agent, x.Adapter.ConfirmWrites)}
	}
	if !run.State.Active() {
		return outcome, nil
	}
	send := func(outcome *abi.Encode) error {
		outcome.More = true
		if err := x.answer(outcome); err != nil || !x.ended {
			return err
		}
		return errEnded
	}
	if err := send(outcome); err != nil {
		return nil, err
	}
	for after := run.Events; ; {
		err := x.Service.Follow(x.Ctx, x.Caller, run.ID, after, func(events []api.Event) error {
			if after += int64(len(events)); len(events) == 0 {
				return nil
			}
			return send(&abi.Encode{Events: eventsOf(events)})
		})
		if err != nil {
			return nil, err
		}
		// The run may have moved on since it stopped, and the stream must add up to what ends it.
		if now, err := x.Service.Get(x.Ctx, x.Caller, run.ID, 0); err != nil {
			return nil, err
		} else if now.Events == after {
			now.Replayed = run.Replayed
			view, err := x.View(now)
			return &abi.Encode{Run: &view}, err
		}
	}
}

func eventsOf(events []api.Event) []abi.RunEvent {
	all := make([]abi.RunEvent, len(events))
	for i, e := range events {
		if all[i] = (abi.RunEvent{Offset: e.Offset, Type: string(e.Type)}); e.Type == api.EventText {
			all[i].Text = e.Text
		}
	}
	return all
}

func (x *exchange) beginStream() {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.streaming = true
	x.quiet = time.AfterFunc(keepAlive, func() { _ = x.send(":\n\n") }) // the next event meets the same error
}

func (x *exchange) send(text string) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	if x.quiet == nil {
		return nil
	}
	if text != "" {
		x.quiet.Reset(keepAlive)
	}
	if _, err := io.WriteString(x.w, text); err != nil {
		return err
	}
	// An embedder's writer may be unable to flush, and then sends it all at the end.
	if err := http.NewResponseController(x.w).Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// abort keeps a stream that broke off from ending like a whole one, which some
// clients would take it for: the body's last write fails, and the connection goes.
func (x *exchange) abort() {
	x.stopKeepAlive()
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Unix(1, 0)) // an embedder's writer may have no deadlines
}

func (x *exchange) stopKeepAlive() {
	x.writing.Lock()
	defer x.writing.Unlock()
	if x.quiet != nil {
		x.quiet.Stop()
		x.quiet = nil
	}
}
