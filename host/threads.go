package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
)

// CreateThread begins a thread with no runs, or returns the caller's thread of
// that name. A submission that names a new thread begins one too.
func (c *Client) CreateThread(ctx context.Context, t api.NewThread) (api.Thread, error) {
	thread, _, err := c.host.service.CreateThread(ctx, c.caller, t)
	return thread, c.public(err)
}

// Thread returns a thread. Here, as everywhere, the name that the caller gave it will do for its id.
func (c *Client) Thread(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.Thread(ctx, c.caller, id)
	return thread, c.public(err)
}

// Threads returns a page of threads, newest first. [Client.List] lists a thread's runs.
func (c *Client) Threads(ctx context.Context, f api.ThreadFilter) (api.ThreadPage, error) {
	page, err := c.host.service.Threads(ctx, c.caller, f)
	return page, c.public(err)
}

// InterruptThread cancels one of a thread's runs, and lets the next go on. If
// runID is empty it cancels the current run, but only once until another is
// submitted, so that a repeat does not cancel the next.
func (c *Client) InterruptThread(ctx context.Context, id, runID string) (api.Thread, error) {
	thread, err := c.host.service.InterruptThread(ctx, c.caller, id, runID)
	return thread, c.public(err)
}

// StopThread cancels all of a thread's unfinished runs. It still takes new ones.
func (c *Client) StopThread(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.StopThread(ctx, c.caller, id)
	return thread, c.public(err)
}

// ClearThreadQueue cancels the runs that wait behind the current one.
func (c *Client) ClearThreadQueue(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.ClearThreadQueue(ctx, c.caller, id)
	return thread, c.public(err)
}

// RenameThread sets a thread's title.
func (c *Client) RenameThread(ctx context.Context, id, title string) (api.Thread, error) {
	thread, err := c.host.service.RenameThread(ctx, c.caller, id, title)
	return thread, c.public(err)
}

// ArchiveThread closes a thread to new runs, and leaves it out of lists. The runs that it has go on.
func (c *Client) ArchiveThread(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.ArchiveThread(ctx, c.caller, id)
	return thread, c.public(err)
}

// UnarchiveThread undoes [Client.ArchiveThread].
func (c *Client) UnarchiveThread(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.UnarchiveThread(ctx, c.caller, id)
	return thread, c.public(err)
}

// DeleteThread stops a thread and removes it for good; its name cannot be used
// again. Its runs can still be read by their ids, and a fork keeps its history.
func (c *Client) DeleteThread(ctx context.Context, id string) (api.Thread, error) {
	thread, err := c.host.service.DeleteThread(ctx, c.caller, id)
	return thread, c.public(err)
}
