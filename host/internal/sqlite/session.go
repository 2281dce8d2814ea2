package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/sqlbatch"
)

// sessionLimit bounds one plugin call's SQL, which the sandbox does not time. It
// is long because a slow disk counts towards it.
const sessionLimit = 30 * time.Second

var errSessionLimit = errors.New("a plugin call may use the database for at most " + sessionLimit.String())

// A Session serves one plugin call.
type Session struct {
	db     *DB
	ctx    context.Context
	cancel context.CancelFunc
	writer *conn // held while the write transaction is open
}

// Begin starts a session, whose statements are interrupted when ctx ends or the
// time limit passes. The caller must call [Session.End].
func (db *DB) Begin(ctx context.Context) *Session {
	ctx, cancel := context.WithTimeoutCause(ctx, sessionLimit, errSessionLimit)
	return &Session{db: db, ctx: ctx, cancel: cancel}
}

// Handle runs a batch as [abi.SQL] describes.
func (s *Session) Handle(req *abi.HostRequest) *abi.HostReply {
	results, err := s.batch(req.SQL)
	if err != nil {
		s.releaseWriter()
		return &abi.HostReply{Error: coded(err)}
	}
	return &abi.HostReply{SQL: &abi.SQLResult{Results: results}}
}

// End rolls back the write transaction, if it is open.
func (s *Session) End() {
	s.releaseWriter()
	s.cancel()
}

func (s *Session) releaseWriter() {
	if s.writer != nil {
		s.writer.rollback()
		s.db.writer <- s.writer
		s.writer = nil
	}
}

func (s *Session) batch(batch *abi.SQL) (results []abi.Rows, err error) {
	if err := sqlbatch.Check(batch, s.writer != nil); err != nil {
		return nil, err
	}
	switch {
	case batch.Begin:
		if s.writer, err = s.db.take(s.ctx, s.db.writer); err != nil {
			return nil, err
		}
	case s.writer == nil:
		return s.read(batch.Statements)
	}
	return s.write(batch)
}

func (s *Session) read(statements []abi.Statement) (results []abi.Rows, err error) {
	c, err := s.db.take(s.ctx, s.db.readers)
	if err != nil {
		return nil, err
	}
	err = c.use(s.ctx, func() error {
		if err := c.control(`BEGIN`); err != nil {
			return err
		}
		results, err = c.run(statements)
		return err
	})
	c.rollback()
	s.db.readers <- c
	return results, err
}

func (s *Session) write(batch *abi.SQL) (results []abi.Rows, err error) {
	c := s.writer
	err = c.use(s.ctx, func() error {
		if batch.Begin {
			if err := c.checkpoint(); err != nil {
				return err
			}
			if err := c.control(`BEGIN IMMEDIATE`); err != nil {
				return err
			}
		}
		if results, err = c.run(batch.Statements); err != nil || !batch.Commit {
			return err
		}
		return c.control(`COMMIT`)
	})
	if batch.Commit {
		s.releaseWriter()
	}
	return results, err
}

// coded gives an error the code that tells a plugin whose fault it was.
func coded(err error) *abi.Error {
	if known, ok := errors.AsType[*abi.Error](err); ok {
		return known
	}
	code, _ := errors.AsType[sqlite3.ErrorCode](err)
	switch code {
	case sqlite3.AUTH:
		return abi.Errorf(abi.Denied, "a plugin may use its own tables, but not transactions, settings or other files: %v", err)
	case sqlite3.TOOBIG:
		return abi.Errorf(abi.TooLarge, "a value or row may be at most %d MiB: %v", maxValue>>20, err)
	case sqlite3.ERROR, sqlite3.CONSTRAINT, sqlite3.MISMATCH, sqlite3.RANGE:
		return abi.Errorf(abi.Invalid, "%v", err)
	}
	return abi.Errorf(abi.Unavailable, "%v", err)
}
