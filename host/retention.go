package host

import (
	"context"

	"github.com/holdfast/holdfast/host/api"
)

// Delete removes a finished run and its children for good. Its id and its key
// then answer [api.CodeRunExpired]. It is safe to repeat. While anything still
// needs the run, it is [api.CodeWrongState], with the reason.
func (c *Client) Delete(ctx context.Context, id string) (api.Deletion, error) {
	deletion, err := c.host.service.Delete(ctx, c.caller, id)
	return deletion, c.public(err)
}
