package service

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

func TestADamagedRunDoesNotKeepItsThreadBusy(t *testing.T) {
	scripted(t, func(t *testing.T, s *sim) {
		ctx := t.Context()
		submit := func(task string) (api.Run, error) {
			defer synctest.Wait()
			sub := api.Submission{Key: task, Agent: "a", Task: task, Thread: "t", RequireIdle: true, ConfirmWrites: true}
			return s.host.Submit(ctx, operator, sub, SubmitOptions{})
		}
		damaged, err := submit("first")
		if err != nil {
			t.Fatal(err)
		}
		s.crash()
		s.disk.Observe = nil
		if _, err := s.disk.Connect().Commit(context.Background(), []abi.Txn{{Deletes: [][]byte{[]byte("r/acme/" + damaged.ID)}}}); err != nil {
			t.Fatal(err)
		}
		s.start()

		if thread, err := s.host.InterruptThread(ctx, operator, "t", ""); err != nil || thread.Current != "" {
			t.Errorf("the thread is %+v, %v", thread, err)
		}
		next, err := submit("second")
		if err == nil {
			next, err = s.host.Get(ctx, operator, next.ID, 0)
		}
		if err != nil || next.Error == nil || next.Error.Code != api.CodeRecordDamaged {
			t.Errorf("a follow-up gave %+v, %v; want it to fail for the hole in its history", next, err)
		}

		// A fork has the history before the hole, and so can run.
		if _, _, err := s.host.Fork(ctx, operator, "a", api.NewFork{Name: "copy", Thread: "t"}); err != nil {
			t.Fatal(err)
		}
		if fork, err := s.host.roster.Find("acme", "copy"); err != nil || len(fork.Past) > 0 {
			t.Errorf("the fork's history is %+v, %v", fork.Past, err)
		}
	})
}
