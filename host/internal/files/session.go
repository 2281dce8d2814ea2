package files

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast/holdfast/abi"
)

// sessionLimit bounds the time that one plugin call spends in operations, which
// the sandbox does not count. It leaves room to rewrite a large store on a slow disk.
const sessionLimit = 2 * time.Minute

var errSessionLimit = errors.New("a plugin call may use its files for at most " + sessionLimit.String())

// A Session serves the capability for one plugin call.
type Session struct {
	ctx   context.Context
	dir   *Dir
	spent time.Duration
}

// Begin starts a session. Once ctx ends or the time limit is used up, it starts
// no further operation.
func (d *Dir) Begin(ctx context.Context) *Session { return &Session{ctx: ctx, dir: d} }

// End does nothing: unlike SQL, files have no transaction to roll back.
func (*Session) End() {}

// Handle runs one batch.
func (s *Session) Handle(req *abi.HostRequest) *abi.HostReply {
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
		var err error
		results[i], err = s.do(op)
		if refusal, ok := errors.AsType[*abi.Error](err); ok {
			return &abi.HostReply{Error: abi.Errorf(refusal.Code, "%s: %v", op.Action, refusal)}
		} else if err != nil {
			d.failure = err
			return &abi.HostReply{Error: abi.Errorf(abi.Unavailable, "%v", err)}
		}
	}
	return &abi.HostReply{Files: &abi.FilesResult{Results: results}}
}

func (s *Session) do(op abi.FileOp) (abi.FileResult, error) {
	if err := context.Cause(s.ctx); err != nil {
		return abi.FileResult{}, err
	}
	if s.spent >= sessionLimit {
		return abi.FileResult{}, errSessionLimit
	}
	start := time.Now()
	defer func() { s.spent += time.Since(start) }()
	return s.dir.do(op)
}
