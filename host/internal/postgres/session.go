package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/sqlbatch"
)

// sessionLimit bounds one plugin call's SQL, which the sandbox does not time.
const sessionLimit = 30 * time.Second

var errSessionLimit = errors.New("a plugin call may use the database for at most " + sessionLimit.String())

// A Session serves one plugin call.
type Session struct {
	db      *DB
	ctx     context.Context
	end     func()
	writing bool // it has the writer
}

// Begin starts a session, whose statements are given up when ctx ends, the time
// limit passes or the server is lost. The caller must call [Session.End].
func (db *DB) Begin(ctx context.Context) *Session {
	limited, cancel := context.WithTimeoutCause(db.alive, sessionLimit, errSessionLimit)
	stop := context.AfterFunc(ctx, cancel)
	return &Session{db: db, ctx: limited, end: func() { stop(); cancel() }}
}

// Handle runs a batch as [abi.SQL] describes.
func (s *Session) Handle(req *abi.HostRequest) *abi.HostReply {
	results, err := s.batch(req.SQL)
	if err == nil {
		return &abi.HostReply{SQL: &abi.SQLResult{Results: results}}
	}
	s.releaseWriter(err)
	failure := coded(err)
	for _, password := range s.db.target.passwords {
		failure.Message = strings.ReplaceAll(failure.Message, password, redact.Mask)
	}
	return &abi.HostReply{Error: failure}
}

// End rolls back the write transaction, if it is open.
func (s *Session) End() {
	s.releaseWriter(errors.New("the connection to PostgreSQL was lost in a rollback"))
	s.end()
}

// releaseWriter gives up the database, for the given cause, if the writer is broken.
// Only Open may make another, since it alone rules out a commit that is still on its way.
func (s *Session) releaseWriter(cause error) {
	if !s.writing {
		return
	}
	if s.db.writer.rollback(s.db.alive); s.db.writer.pg.IsClosed() {
		s.db.lose(cause)
	}
	s.writing = false
	s.db.writing.Release(1)
}

func (s *Session) batch(batch *abi.SQL) ([]abi.Rows, error) {
	if err := sqlbatch.Check(batch, s.writing); err != nil {
		return nil, err
	}
	if batch.Begin {
		if s.db.writing.Acquire(s.ctx, 1) != nil {
			return nil, context.Cause(s.ctx)
		}
		s.writing = true
	}
	if !s.writing {
		return s.read(batch)
	}
	results, err := s.db.writer.run(s.ctx, batch)
	if err == nil && batch.Commit {
		s.releaseWriter(errClosed)
	}
	return results, err
}

func (s *Session) read(batch *abi.SQL) ([]abi.Rows, error) {
	for s.db.reading.Acquire(s.ctx, 1) == nil {
		results, err := s.readInTurn(batch)
		if sqlState(err) != tooManyConnections || !s.db.withholdTurn() {
			s.db.reading.Release(1)
			return results, err
		}
	}
	return nil, context.Cause(s.ctx)
}

func (s *Session) readInTurn(batch *abi.SQL) ([]abi.Rows, error) {
	for again := false; ; again = true {
		var results []abi.Rows
		c, used, err := s.db.reader(s.ctx)
		if err == nil {
			results, err = c.run(s.ctx, batch)
			if c.rollback(s.db.alive); !c.pg.IsClosed() {
				s.db.putBack(c)
				return results, err
			}
		}
		switch {
		case s.ctx.Err() != nil:
			return nil, context.Cause(s.ctx)
		case err == nil, sqlState(err) == tooManyConnections:
			return results, err
		case !used || again || errors.Is(err, errSilent):
			s.db.lose(err)
			return nil, err
		}
		// It was closed while it lay idle, as the others will have been.
		s.db.dropIdle()
	}
}

// coded gives an error the code that tells a plugin whose fault it was.
func coded(err error) *abi.Error {
	if known, ok := errors.AsType[*abi.Error](err); ok {
		return abi.Errorf(known.Code, "%s", known.Message)
	}
	state := sqlState(err)
	if state == insufficientPrivilege || state == readOnlyTransaction {
		return abi.Errorf(abi.Denied, "%v", err)
	}
	switch class := state[:min(2, len(state))]; class {
	case "0A", "21", "22", "23", "2D", "42", "P0": // the statement or its data
		return abi.Errorf(abi.Invalid, "%v", err)
	case "54":
		return abi.Errorf(abi.TooLarge, "%v", err)
	}
	return abi.Errorf(abi.Unavailable, "%v", err)
}
