package main

import (
	"bytes"
	"errors"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/ledger/journal"
	"github.com/holdfast/holdfast/plugins/ledger/memory"
)

// A handler answers a ledger's requests.
type handler func(*abi.Request) *abi.Reply

// A ledger is a stock one behind a filter.
type ledger struct {
	stock  guest.Plugin
	filter func(req *abi.Request, stock handler) *abi.Reply
	// drop is a file action that does nothing.
	drop abi.FileAction
}

func (l ledger) handle(call *guest.Call, req *abi.Request) (*abi.Reply, error) {
	stock := func(req *abi.Request) *abi.Reply {
		req.Plugin, req.Config = l.stock.Name, call.Config
		return guest.Handle(req, func(r *abi.HostRequest) *abi.HostReply { return l.forward(call, r) }, l.stock)
	}
	var reply *abi.Reply
	if l.filter != nil {
		reply = l.filter(req, stock)
	} else {
		reply = stock(req)
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

func (l ledger) forward(call *guest.Call, r *abi.HostRequest) *abi.HostReply {
	if r.Files == nil {
		return &abi.HostReply{}
	}
	for i, op := range r.Files.Ops {
		if op.Action == l.drop {
			r.Files.Ops[i] = abi.FileOp{Action: abi.FileList}
		}
	}
	results, err := call.Files(r.Files.Ops...)
	failure, _ := errors.AsType[*abi.Error](err)
	return &abi.HostReply{Error: failure, Files: &abi.FilesResult{Results: results}}
}

func (l ledger) Open(call *guest.Call) (*abi.LedgerInfo, error) {
	reply, err := l.handle(call, &abi.Request{Op: abi.OpOpen})
	return reply.Open, err
}

func (l ledger) Commit(call *guest.Call, commit *abi.Commit) (*abi.CommitResult, error) {
	reply, err := l.handle(call, &abi.Request{Op: abi.OpCommit, Commit: commit})
	return reply.Commit, err
}

func (l ledger) Get(call *guest.Call, get *abi.Get) (*abi.Page, error) {
	reply, err := l.handle(call, &abi.Request{Op: abi.OpGet, Get: get})
	return reply.Get, err
}

func (l ledger) Scan(call *guest.Call, scan *abi.Scan) (*abi.Page, error) {
	reply, err := l.handle(call, &abi.Request{Op: abi.OpScan, Scan: scan})
	return reply.Scan, err
}

type filter = func(*abi.Request, handler) *abi.Reply

func eachTxn(change func(*abi.Txn)) filter {
	return func(req *abi.Request, stock handler) *abi.Reply {
		if req.Commit != nil {
			for i := range req.Commit.Txns {
				change(&req.Commit.Txns[i])
			}
		}
		return stock(req)
	}
}

func after(op abi.Op, change func(*abi.Request, *abi.Reply)) filter {
	return func(req *abi.Request, stock handler) *abi.Reply {
		reply := stock(req)
		if req.Op == op && reply.Error == nil {
			change(req, reply)
		}
		return reply
	}
}

func keepChecks(keep func(*abi.Txn, abi.Check) bool) filter {
	return eachTxn(func(t *abi.Txn) {
		t.Checks = slices.DeleteFunc(t.Checks, func(c abi.Check) bool { return !keep(t, c) })
	})
}

// tiny declares the least that the ABI allows, and scans in the shortest pages.
func tiny(req *abi.Request, stock handler) *abi.Reply {
	if req.Scan != nil {
		req.Scan.Limit = min(req.Scan.Limit, 1)
	}
	return after(abi.OpOpen, func(_ *abi.Request, r *abi.Reply) {
		r.Open.MaxKey, r.Open.MaxValue, r.Open.MaxBatch = 512, 1024, 16*(512+1024)
	})(req, stock)
}

// checksFirst tests all of a batch's checks before it applies any of its writes.
func checksFirst(req *abi.Request, stock handler) *abi.Reply {
	if req.Commit != nil {
		for i, txn := range req.Commit.Txns {
			probe := stock(&abi.Request{Op: abi.OpCommit, Commit: &abi.Commit{Txns: []abi.Txn{{Checks: txn.Checks}}}})
			if probe.Commit.Results[0].Outcome == abi.Committed {
				req.Commit.Txns[i].Checks = nil
			}
		}
	}
	return stock(req)
}

// deletesAnyway carries out the deletes of a transaction that conflicts.
func deletesAnyway(req *abi.Request, stock handler) *abi.Reply {
	return after(abi.OpCommit, func(_ *abi.Request, _ *abi.Reply) {
		for _, txn := range req.Commit.Txns {
			if len(txn.Checks) > 0 {
				stock(&abi.Request{Op: abi.OpCommit, Commit: &abi.Commit{Txns: []abi.Txn{{Deletes: txn.Deletes}}}})
			}
		}
	})(req, stock)
}

// startsAfresh throws away a store that has no keys, and its counter with it.
func startsAfresh() guest.Ledger {
	l := &ledger{stock: memory.Plugin()}
	l.filter = func(req *abi.Request, stock handler) *abi.Reply {
		if req.Commit != nil && len(stock(&abi.Request{Op: abi.OpScan, Scan: &abi.Scan{Limit: 1}}).Scan.Entries) == 0 {
			l.stock = memory.Plugin()
			return guest.Handle(&abi.Request{Op: abi.OpCommit, Plugin: l.stock.Name, Commit: req.Commit}, nil, l.stock)
		}
		return stock(req)
	}
	return l
}

func ledgers() (all []guest.Plugin) {
	for name, f := range map[string]filter{
		"ignores-absence": keepChecks(func(_ *abi.Txn, c abi.Check) bool { return c.Version != 0 }),
		"checks-only-writes": keepChecks(func(t *abi.Txn, c abi.Check) bool {
			return slices.ContainsFunc(t.Puts, func(p abi.Put) bool { return bytes.Equal(p.Key, c.Key) })
		}),
		"checks-first":   checksFirst,
		"deletes-anyway": deletesAnyway,
		"c-strings": eachTxn(func(t *abi.Txn) {
			for i := range t.Puts {
				t.Puts[i].Value, _, _ = bytes.Cut(t.Puts[i].Value, []byte{0})
			}
		}),
		"drops-empty": eachTxn(func(t *abi.Txn) {
			t.Puts = slices.DeleteFunc(t.Puts, func(p abi.Put) bool { return len(p.Value) == 0 })
		}),
		"cuts-values": eachTxn(func(t *abi.Txn) {
			for i, p := range t.Puts {
				t.Puts[i].Value = p.Value[:min(len(p.Value), 1<<16)]
			}
		}),
		"folds-case": after(abi.OpScan, func(req *abi.Request, r *abi.Reply) {
			if !req.Scan.Reverse {
				slices.SortStableFunc(r.Scan.Entries, func(a, b abi.Entry) int { return bytes.Compare(bytes.ToLower(a.Key), bytes.ToLower(b.Key)) })
			}
		}),
		"never-more":     after(abi.OpScan, func(_ *abi.Request, r *abi.Reply) { r.Scan.More = false }),
		"forward-only":   after(abi.OpScan, func(req *abi.Request, r *abi.Reply) { r.Scan.More = r.Scan.More && !req.Scan.Reverse }),
		"boasts":         after(abi.OpOpen, func(_ *abi.Request, r *abi.Reply) { r.Open.MaxBatch = 1 << 30 }),
		"too-small":      after(abi.OpOpen, func(_ *abi.Request, r *abi.Reply) { r.Open.MaxKey = 511 }),
		"claims-durable": after(abi.OpOpen, func(_ *abi.Request, r *abi.Reply) { r.Open.Durable = true }),
	} {
		all = append(all, guest.Plugin{Name: name, Version: "1", Ledger: ledger{stock: memory.Plugin(), filter: f}})
	}
	all = append(all, guest.Plugin{Name: "starts-afresh", Version: "1", Ledger: startsAfresh()})

	for name, l := range map[string]ledger{
		"tiny":         {filter: tiny},
		"no-dir-sync":  {drop: abi.FileSyncDir},
		"no-file-sync": {drop: abi.FileSync},
	} {
		l.stock = journal.Plugin()
		all = append(all, guest.Plugin{Name: name, Version: "1", Ledger: l, ConfigSchema: l.stock.ConfigSchema, Capabilities: l.stock.Capabilities})
	}
	return all
}
