package files

import (
	"context"
	"errors"

	"github.com/holdfast/holdfast/abi"
)

// A Session serves the capability for one plugin call.
type Session struct {
	ctx context.Context
	dir *Dir
}

// Begin starts a session. Once ctx ends, it starts no further operation.
func (d *Dir) Begin(ctx context.Context) Session { return Session{ctx, d} }

// End does nothing: unlike SQL, files have no transaction to roll back.
func (Session) End() {}

// Handle runs one batch.
func (s Session) Handle(req *abi.HostRequest) *abi.HostReply {
	if err := checkBatch(req.Files); err != nil {
		return &abi.HostReply{Error: err}
	}
	d := s.dir
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure != nil {
		return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "the ledger must be opened again, after: %v", d.failure)}
	}

	results := make([]abi.FileResult, len(req.Files.Ops))
	for i, op := range req.Files.Ops {
		err := context.Cause(s.ctx)
		if err == nil {
			results[i], err = d.do(op)
		}
		if refusal, ok := errors.AsType[*abi.Error](err); ok {
			return &abi.HostReply{Error: abi.Errorf(refusal.Code, "%s: %v", op.Action, refusal)}
		} else if err != nil {
			d.failure = err
			return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "%v", err)}
		}
	}
	return &abi.HostReply{Files: &abi.FilesResult{Results: results}}
}
