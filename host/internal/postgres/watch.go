package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A server that is slow and one that is gone are both silent. So after
// silenceLimit, a second connection asks what the first one's process is doing.
const (
	silenceLimit = time.Second
	// answerLimit is the time to connect, and to answer that question.
	answerLimit = 2 * time.Second
	// slowestLink is in bytes a second. A long request has that much more time to arrive.
	slowestLink = 1 << 20
	// exchangeLimit is for a server that is at work. It is above statement_timeout, whose error says more.
	exchangeLimit = 12 * time.Second
)

var (
	errSilent  = errors.New("PostgreSQL does not answer")
	errTooSlow = fmt.Errorf("%w: a statement has taken %s", errSilent, exchangeLimit)
)

// exchange runs f, which sends size bytes and reads the reply. It ends f's context if the server is lost.
func (c *conn) exchange(ctx context.Context, size int, f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watcher := time.AfterFunc(silenceLimit+time.Duration(size)*time.Second/slowestLink, func() { cancel(c.watch(ctx)) })
	defer watcher.Stop()

	err := f(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watch returns once there is no sense in waiting for the reply.
func (c *conn) watch(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, exchangeLimit-silenceLimit, errTooSlow)
	defer cancel()
	// Idle once may mean that the reply is on its way.
	for idle := 0; ; {
		working, err := c.heard.Swap(false), error(nil)
		if !working {
			working, err = c.working(ctx)
		}
		if idle++; working {
			idle = 0
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return fmt.Errorf("%w: %w", errSilent, oneLine{err})
		case idle == 2:
			return fmt.Errorf("%w: a request or its reply was lost on the way", errSilent)
		}
		select {
		case <-ctx.Done():
		case <-time.After(silenceLimit):
		}
	}
}

// working asks the server whether the connection's process is there, and is not waiting for this host.
func (c *conn) working(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.target.config.ConnectTimeout)
	defer cancel()
	config := c.target.config.Copy()
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	pg, err := pgconn.ConnectConfig(ctx, config)
	if sqlState(err) == tooManyConnections {
		return true, nil // It is there, and can say no more.
	}
	if err != nil {
		return false, err
	}
	defer hangUp(pg)
	result := pg.ExecParams(ctx, `SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'`,
		[][]byte{[]byte(c.backend)}, nil, nil, nil).Read()
	return result.CommandTag.RowsAffected() > 0, result.Err
}
