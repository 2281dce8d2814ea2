package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
)

// The judge watches every commit and call besides: each intent is durable before
// it is sent, no count goes down, and no once call arrives twice.
func TestATreeSurvivesAKillAtEveryCommit(t *testing.T) {
	var want treeResult
	var commits int
	seen := coverage{}
	synctest.Test(t, func(t *testing.T) {
		s := newSim(t, 0, seen)
		before := s.disk.Commits()
		want = s.driveTree()
		commits = s.disk.Commits() - before
	})
	if want.State != api.Succeeded || !slices.Equal(want.Findings, []string{"left 1", "left 2", "right 1", "right 2"}) || len(want.Told) != 3 || commits < 15 {
		t.Fatalf("with no kill, %d commits gave %+v", commits, want)
	}

	for n := range commits {
		for _, fault := range []ledgertest.Fault{ledgertest.DieBefore, ledgertest.DieAfter} {
			t.Run(fmt.Sprint(fault, " ", n+1), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newSim(t, 0, seen)
					first := s.host
					s.disk.InjectAfter(n, fault)
					if diff := cmp.Diff(want, s.driveTree()); diff != "" || s.host == first {
						t.Errorf("killed: %v\n%s", s.host != first, diff)
					}
				})
			})
		}
	}
	for _, wanted := range []string{"resolved by result", "resolved by retry", "resent keyed", "resent repeatable"} {
		if seen[wanted] == 0 {
			t.Errorf("no kill led to %q", wanted)
		}
	}
	t.Logf("%d commits: %v", commits, seen)
}

// A treeResult is all that must not depend on where the host was killed.
type treeResult struct {
	State    api.State
	Output   string
	Findings []string
	// Told has each run's history as its model last saw it, and Effects counts what the once tool did.
	Told    map[string][]abi.Message
	Effects map[string]int
}

// driveTree plays the client, the operator, the model and the tools, until the root has ended.
func (s *sim) driveTree() treeResult {
	ctx, result := context.Background(), treeResult{Told: map[string][]abi.Message{}, Effects: map[string]int{}}
	// toolLog has the result of each call that a tool has carried out, by its key.
	toolLog := map[string]string{}
	for range 200 {
		if synctest.Wait(); s.host.ledger.Dead() {
			s.crash()
			s.start()
			continue
		}
		root, ok := s.reply(s.host.Submit(ctx, operator, api.Submission{Key: "root", Agent: "a", Task: "root", ConfirmWrites: true}, SubmitOptions{}))
		synctest.Wait()
		switch call := s.nextInOrder(); {
		case !ok:
		case call != nil && call.tool != nil:
			s.checkNotDone(call.tool.Key)
			if toolLog[call.tool.Key] = call.tool.Arguments; call.tool.Once {
				result.Effects[call.tool.Arguments]++
			}
			call.answer <- answer{kind: "finish"}
		case call != nil:
			task, _ := taskOf(call.turn)
			s.checkNotReplied(task, call.turn)
			result.Told[task] = call.turn.Messages
			call.answer <- answer{kind: "tools", calls: treePlan(task, len(call.turn.Messages)/2)}
		case root.State == api.Waiting:
			s.answer(s.host, root.ID)
		case root.State == api.Unknown:
			unknown := root.UnknownEffects[0]
			r := api.Resolution{Effect: unknown.Key, Attempt: unknown.Attempt, Decision: api.DecideRetry}
			if output, done := toolLog[unknown.Key]; done {
				r.Decision, r.Output = api.DecideResult, output
			}
			s.with(func(j *judge) { j.seen["resolved by "+string(r.Decision)]++ })
			s.reply(s.host.Resolve(ctx, operator, root.ID, r))
		case root.State.Final():
			result.State, result.Output = root.State, root.Output
			for _, f := range root.Findings.Accepted {
				result.Findings = append(result.Findings, f.Summary)
			}
			slices.Sort(result.Findings)
			return result
		}
		time.Sleep(time.Second)
	}
	s.t.Fatal("the tree never ended")
	return result
}

// treePlan is the model's reply after so many of its own. A child reports one finding twice.
func treePlan(task string, replies int) []abi.Part {
	switch {
	case task == "root" && replies == 0:
		return []abi.Part{toolCall("delegate", "left", "b"), toolCall("delegate", "right", "c")}
	case task != "root" && replies == 0:
		return []abi.Part{
			toolCall("once", task+" once", ""), toolCall("keyed", task+" keyed", ""), toolCall("repeatable", task+" read", ""),
			toolCall("ask_user", task+"?", ""), toolCall("report_findings", task+" 1", ""),
		}
	case task != "root" && replies == 1:
		return []abi.Part{toolCall("report_findings", task+" 1", ""), toolCall("report_findings", task+" 2", ""), toolCall("once", task+" again", "")}
	}
	return nil
}

// nextInOrder is takeWaiting with no chance in it, so that every history has the same commits up to its kill.
func (s *sim) nextInOrder() (call *upstreamCall) {
	label := func(c *upstreamCall) string {
		if c.tool != nil {
			return c.tool.Arguments
		}
		task, _ := taskOf(c.turn)
		return task
	}
	s.with(func(*judge) {
		s.waiting = slices.DeleteFunc(s.waiting, func(c *upstreamCall) bool { return c.ctx.Err() != nil })
		slices.SortFunc(s.waiting, func(a, b *upstreamCall) int { return strings.Compare(label(a), label(b)) })
		if len(s.waiting) > 0 {
			call, s.waiting = s.waiting[0], s.waiting[1:]
		}
	})
	return call
}

func (s *sim) checkNotDone(key string) {
	s.with(func(j *judge) {
		for _, r := range j.runs {
			for _, e := range r.events {
				if e.Type == api.EventToolReturned && e.Key == key {
					s.t.Errorf("%s was called again after its result was durable", e.Tool)
				}
			}
		}
	})
}

func (s *sim) checkNotReplied(task string, turn *abi.Turn) {
	s.with(func(j *judge) {
		replies := 0
		for _, e := range j.runs[j.byTask[task]].events {
			if e.Type == api.EventModelReplied {
				replies++
			}
		}
		if replies != len(turn.Messages)/2 {
			s.t.Errorf("the model of %q was asked with %d messages, after %d durable replies", task, len(turn.Messages), replies)
		}
	})
}
