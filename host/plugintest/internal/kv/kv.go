// Package kv has the steps for a ledger. They mount it as the host does, on a
// directory of its own, and hold each answer to a model of the store.
package kv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/ledger"
	"github.com/holdfast/holdfast/host/internal/postgres"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
	"github.com/holdfast/holdfast/host/plugintest/internal/subject"
)

// A World is one scenario's ledger.
type World struct {
	subject.Subject

	dir        string
	dropSchema func(context.Context) error
	ledger     *ledger.Ledger
	info       abi.LedgerInfo
	model      *model
	// named has the versions of the transactions that a table has named.
	named map[string]uint64
}

// New returns a world whose ledger is not yet mounted.
func New(s subject.Subject) script.World {
	return &World{Subject: s, model: newModel(), named: map[string]uint64{}}
}

// Durable opens an empty ledger, and reports whether it declares itself durable.
func Durable(s subject.Subject) (bool, error) {
	w := &World{Subject: s}
	err := errors.Join(w.create(), w.Close())
	return w.info.Durable, err
}

// Close closes the ledger and removes what it stored.
func (w *World) Close() (err error) {
	if w.ledger != nil {
		err = w.ledger.Close()
	}
	if w.dropSchema != nil {
		err = errors.Join(err, w.dropSchema(context.WithoutCancel(w.Ctx)))
	}
	return errors.Join(err, os.RemoveAll(w.dir))
}

// Steps returns all that a ledger's scenarios may use.
func (w *World) Steps() []script.Step {
	return slices.Concat(w.Subject.Steps(), []script.Step{
		{Form: "an empty ledger", Do: w.create},
		{Form: "an empty ledger that is durable", Do: func() error {
			if err := w.create(); err != nil || w.info.Durable {
				return err
			}
			return script.Skip("the ledger is volatile")
		}},
		{Form: "this batch is committed TABLE", Do: w.commitTable},
		{Form: "it is opened again", Do: w.open},
		{Form: "the host restarts", Do: w.restart},
		{Form: "keys and values as long as it allows are committed", Do: w.commitLongest},
		{Form: "a batch as large as it allows is committed, in values of N bytes", Do: w.commitLargestBatch},
		{Form: "a batch as large as it allows is committed, in the longest values", Do: func() error {
			return w.commitLargestBatch(w.info.MaxValue)
		}},
		{Form: "N random batches are committed", Do: w.commitRandom},
		{Form: "N callers each add to a pair of keys N times, at once", Do: w.countTogether},

		{Form: "it holds TEXT", Do: w.wantContents},
		{Form: "it holds all that was committed", Do: w.wantModel},
		{Form: `getting "KEYS" gives TEXT`, Do: w.wantGet},
		{Form: `scanning from "KEY" to "KEY" gives TEXT`, Do: w.wantScan},
	})
}

var errNoLedger = errors.New("there is no ledger yet: the step `an empty ledger` must come first")

func (w *World) create() (err error) {
	if w.dir != "" {
		return errors.New("the scenario already has a ledger")
	}
	if w.dir, err = os.MkdirTemp("", "holdfast-plugintest-"); err != nil {
		return script.Unjudged{Err: err}
	}
	if w.Database != nil {
		w.Database, w.dropSchema = w.Database.Scratch()
		// A database that is away is not the plugin's fault.
		db, err := postgres.NewClient(w.Database).Open(w.Ctx, true)
		if err != nil {
			w.dropSchema = nil
			return script.Unjudged{Err: err}
		}
		db.Close()
	}
	return w.mount()
}

func (w *World) mount() (err error) {
	w.ledger, err = ledger.Mount(ledger.Options{
		Module: w.Module, Name: w.Info.Name, Config: w.Config, DataDir: w.dir, Database: w.Database, AllowVolatile: true,
	})
	if err != nil {
		return err
	}
	return w.open()
}

func (w *World) open() (err error) {
	if w.ledger == nil {
		return errNoLedger
	}
	w.info, err = w.ledger.Open(w.Ctx)
	return err
}

// restart leaves nothing of the plugin but its storage.
func (w *World) restart() error {
	if w.ledger == nil {
		return errNoLedger
	}
	if err := w.ledger.Close(); err != nil {
		return err
	}
	return w.mount()
}

// commit commits a batch, and checks each result against the model.
func (w *World) commit(txns ...abi.Txn) ([]abi.TxnResult, error) {
	if w.ledger == nil {
		return nil, errNoLedger
	}
	results, err := w.ledger.Commit(w.Ctx, txns)
	for i := range results {
		if err := w.model.apply(txns[i], results[i]); err != nil {
			return nil, fmt.Errorf("transaction %d of %d in the batch %w", i+1, len(txns), err)
		}
	}
	return results, err
}
