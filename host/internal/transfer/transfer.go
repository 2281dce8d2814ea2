// Package transfer moves a store from one ledger to another.
//
// Records are authenticated by key and value, so they are copied as they are,
// unread. An attempt keeps no cursor: it makes the destination equal to the
// source, whatever an earlier one left there, and however the source has changed.
// At no moment can hosts open both ledgers:
//
//	claim    the destination gets a notice in place of its meta record
//	copy     each commit checks that notice, which fences out earlier attempts
//	verify   both sides are read again, in full
//	retire   the source gets a notice in place of its own
//	finish   the destination gets the source's meta record
package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/store"
)

// ErrRefused marks an error that only another config or destination can mend. Nothing was changed.
var ErrRefused = errors.New("nothing was changed")

// Refuse returns an error with [ErrRefused] in its chain.
func Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}

// A Ledger is a mounted one, which no host of this machine is using.
type Ledger interface {
	store.Ledger
	Name() string
}

// A mover has all that an attempt at a move needs.
type mover struct {
	From, To Ledger
	// FromRoot and ToRoot are the root keys that a host of each would have.
	FromRoot, ToRoot store.Root
	// Carry moves what is kept beside the ledger. It is called while neither ledger can be opened, perhaps again.
	Carry    func() error
	Progress func(api.CopyProgress)
}

// A receipt is what a destination keeps of the copy that made it.
type receipt struct {
	Copy   string         `json:"copy"`
	Report api.LedgerCopy `json:"report"`
}

type attempt struct {
	mover
	from, to *side
	notice   store.Notice
	report   api.LedgerCopy
}

func (j mover) run(ctx context.Context) (_ api.LedgerCopy, err error) {
	a := &attempt{mover: j, report: api.LedgerCopy{From: j.From.Name(), To: j.To.Name()}}
	if a.from, err = openSource(ctx, j.From); err != nil {
		return api.LedgerCopy{}, err
	}
	// Opening the destination may leave files in the directory where such a host has to be started again.
	if err := a.from.checkNoHosts(ctx); err != nil {
		return api.LedgerCopy{}, err
	}
	if a.to, err = open(ctx, "destination", j.To); err != nil {
		return api.LedgerCopy{}, err
	}
	if done := a.to.receipt; a.from.notice != nil && done.Copy == a.from.notice.Copy {
		done.Report.Written, done.Report.Removed, done.Report.Resumed, done.Report.AlreadyDone = 0, 0, false, true
		return done.Report, nil
	}
	if err := a.check(ctx); err != nil {
		return api.LedgerCopy{}, err
	}
	for _, step := range []func(context.Context) error{a.claim, a.copy, a.verify, a.retire, a.finish} {
		if err := step(ctx); err != nil {
			return api.LedgerCopy{}, fmt.Errorf("the copy is unfinished, and the same command goes on with it: %w", err)
		}
	}
	return a.report, nil
}

func (a *attempt) claim(ctx context.Context) error {
	a.notice.Copy, a.notice.To, a.notice.At = rand.Text(), a.To.Name(), now()
	if a.report.Resumed = a.to.notice != nil; a.report.Resumed {
		a.notice.Copy = a.to.notice.Copy
	}
	notice, err := a.notice.Encode()
	if err != nil {
		return err
	}
	return a.to.setMeta(ctx, notice, abi.Txn{})
}

// retire leaves the source as it is if an earlier attempt did this.
func (a *attempt) retire(ctx context.Context) error {
	if a.from.notice != nil {
		return nil
	}
	a.notice.Retired, a.notice.At = true, now()
	notice, err := a.notice.Encode()
	if err != nil {
		return err
	}
	err = a.from.setMeta(ctx, notice, abi.Txn{Puts: []abi.Put{{Key: []byte(store.KeptHeaderKey), Value: a.from.header}}})
	if err != nil || !a.from.limits.Shared {
		return err
	}
	// No lock kept hosts off a shared source, so one may have come, or come and gone, until now.
	if err := a.from.checkNoHosts(ctx); err != nil {
		return err
	}
	return a.verify(ctx)
}

func (a *attempt) finish(ctx context.Context) error {
	if err := a.Carry(); err != nil {
		return err
	}
	a.report.FinishedAt = now()
	done, err := json.Marshal(receipt{Copy: a.notice.Copy, Report: a.report})
	if err != nil {
		return err
	}
	if err := a.to.setMeta(ctx, a.from.header, abi.Txn{Puts: []abi.Put{{Key: []byte(store.ReceiptKey), Value: done}}}); err != nil {
		return err
	}
	stored, err := open(ctx, "destination", a.To)
	if err != nil {
		return err
	}
	_, err = store.CheckHeader(ctx, a.ToRoot, stored.header)
	return stored.failed(err)
}

// revive calls prepare first, if the ledger is retired.
func revive(ctx context.Context, l Ledger, prepare func() error) (bool, error) {
	s, err := openSource(ctx, l)
	if err != nil || s.notice == nil {
		return false, err
	}
	if err := prepare(); err != nil {
		return false, err
	}
	err = s.setMeta(ctx, s.header, abi.Txn{Deletes: [][]byte{[]byte(store.KeptHeaderKey)}})
	return err == nil, err
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
