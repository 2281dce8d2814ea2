package run

import (
	"slices"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// View returns the run as the API shows it, without its output, question and findings.
func (h *Head) View() api.Run {
	view := api.Run{
		ID: h.ID, Agent: h.Agent, Subject: h.Subject, Lineage: slices.Clone(h.Lineage),
		Thread: h.Thread, Parent: h.Parent, Role: h.Duty, Drift: slices.Clone(h.Drift), Budget: api.Budget(h.Budget),
		State: h.State, Truncated: h.Truncated, Error: h.Failure.Err(), Attempt: h.Attempt, Note: h.Note,
		Usage:      api.Usage(h.Usage),
		Redactions: h.Masked, Events: h.Offset,
		CreatedAt: time.UnixMicro(h.CreatedAt).UTC(), UpdatedAt: time.UnixMicro(h.UpdatedAt).UTC(),
	}
	for _, call := range h.Unknown {
		view.UnknownEffects = append(view.UnknownEffects, api.Effect(call))
	}
	if d := h.Delivery; d != nil {
		view.Delivery = &api.Delivery{State: d.State, Key: h.DeliveryKey(), Attempts: d.Attempts, Note: d.Note}
	}
	if r := h.Remote; r != nil && r.State != "" {
		view.Remote = &api.Remote{State: r.State, Key: h.RemoteKey(), RunID: r.RunID, Note: r.Note}
		if h.RemoteOutlives() {
			view.Remote.State = api.RemoteStopping
		}
	}
	return view
}
