// Package retire is the ceremony by which an agent may seal itself: a request,
// a delay, and a confirmation. It uses only the host's public API, as an embedder would.
package retire

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

// A Ceremony is the two tools of one host, and what they remember.
type Ceremony struct {
	log *slog.Logger

	// opened is closed once host is set. A recovered run may call a tool before that.
	opened chan struct{}
	host   *host.Host

	// settings are nil while the ceremony is off. A reload holds reloading to
	// its end, since a run that it lets go on must see the new settings.
	reloading sync.RWMutex
	settings  *config.Retirement

	// mu orders each change of the file with the seal that goes with it.
	mu   sync.Mutex
	file file

	// late are the notices that an earlier host did not live to send.
	late     sync.WaitGroup
	stopLate context.CancelFunc
}

// Open is [host.Open] with the ceremony's tools. The host has them even while
// the ceremony is off, so that a reload can switch it on.
func Open(ctx context.Context, cfg config.Config, opts host.Options) (_ *host.Host, _ *Ceremony, err error) {
	cfg = cfg.WithDefaults()
	c := &Ceremony{
		log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), settings: cfg.Retirement,
		opened: make(chan struct{}), file: fileIn(cfg.DataDir), stopLate: func() {},
	}
	opts.Tools = slices.Concat(opts.Tools, c.tools())
	if c.host, err = host.Open(ctx, cfg, opts); err != nil {
		return nil, nil, err
	}
	close(c.opened)
	if !opts.Standby {
		c.announceLate(ctx)
	}
	return c.host, c, nil
}

// Reload is [host.Host.Reload], and puts the config's ceremony in force too.
func (c *Ceremony) Reload(ctx context.Context, cfg config.Config) error {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	err := c.host.Reload(ctx, cfg)
	if err == nil {
		c.settings = cfg.WithDefaults().Retirement
	}
	return err
}

func (c *Ceremony) inForce() *config.Retirement {
	c.reloading.RLock()
	defer c.reloading.RUnlock()
	return c.settings
}

// Close waits, for no longer than grace, for the notices that [Open] began to send.
func (c *Ceremony) Close(grace time.Duration) {
	defer c.stopLate()
	defer time.AfterFunc(grace, c.stopLate).Stop()
	c.late.Wait()
}

// Pending counts the requests in a data directory that may yet be confirmed. It needs no host.
func Pending(cfg config.Config) (n int, err error) {
	requests, err := fileIn(cfg.DataDir).read()
	for _, r := range requests {
		if _, until := r.window(cfg.Retirement); r.Confirmation == "" && time.Now().Before(until) {
			n++
		}
	}
	return n, err
}

func (c *Ceremony) operator(tenant string) *host.Client {
	return c.host.As(api.Caller{Tenant: tenant, Subject: "@retirement", Role: api.RoleOperator})
}
