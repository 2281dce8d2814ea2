package retire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// exchangeTimeout bounds a health check or a notice, well within a tool call's minute.
const exchangeTimeout = 10 * time.Second

// A notice tells the operators of a seal.
type notice struct {
	agent
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// announce logs a confirmed request's seal if it is durable, and returns the
// notice to send. The request goes from the file first, so that no notice is
// sent twice. It needs c.mu.
func (c *Ceremony) announce(ctx context.Context, a agent) *notice {
	operator := c.operator(a.Tenant)
	found, err := operator.Agent(ctx, a.Name)
	if api.CodeOf(err) == api.CodeAgentUnknown || err == nil && found.Seal == nil {
		return nil
	}
	if err == nil {
		// An agent shows as sealed before that is durable. Sealing it again returns only once it is.
		found, err = operator.Seal(ctx, a.Name, api.NewSeal{})
	}
	if err == nil {
		c.log.Warn("an agent has retired", "tenant", a.Tenant, "agent", a.Name, "reason", found.Seal.Reason, "at", found.Seal.At)
		err = c.file.set(a, nil)
	}
	if err != nil {
		c.log.Error("the notice of a retirement is left for the next start", "tenant", a.Tenant, "agent", a.Name, "error", err)
		return nil
	}
	return &notice{a, found.Seal.Reason, found.Seal.At}
}

// announceLate is for the seals that an earlier host made, and stopped before it could announce.
func (c *Ceremony) announceLate(ctx context.Context) {
	settings := c.inForce()
	if settings == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	requests, err := c.file.read()
	if err != nil {
		c.log.Error("no retirement can be requested or confirmed", "error", err)
	}
	sending, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stopLate = stop
	for _, r := range requests {
		if r.Confirmation == "" {
			continue
		}
		if n := c.announce(ctx, r.agent); n != nil {
			c.late.Go(func() { c.notify(sending, settings, n) })
		}
	}
}

func (c *Ceremony) notify(ctx context.Context, settings *config.Retirement, n *notice) {
	if settings.NotifyURL == "" {
		return
	}
	body, err := json.Marshal(n)
	if err == nil {
		err = exchange(ctx, http.MethodPost, settings.NotifyURL, body)
	}
	if err != nil {
		c.log.Error("the notice to retirement.notify_url failed, and is not sent again; the seal stands", "tenant", n.Tenant, "agent", n.Name, "error", err)
	}
}

// exchange sends one request, and returns nil for a 2xx. Its error leaves out
// the URL, since a webhook's path is often its credential.
func exchange(ctx context.Context, method, to string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, to, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	// A bare transport follows no redirect, and on a new connection it resends nothing.
	resp, err := (&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", resp.StatusCode)
	}
	return nil
}
