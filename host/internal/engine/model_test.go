package engine

import (
	"testing"
	"testing/synctest"

	"github.com/holdfast/holdfast/host/internal/redact"
)

// streamingCall is a model call of a tree that has been dropped, so a step refuses its text and needs no store.
func streamingCall(e *Engine) modelProgress {
	t, secrets := newTree(new(member)), redact.NewSource()
	t.dropped = true
	return modelProgress{engine: e, tree: t, run: t.root, watch: &secretWatch{secrets: secrets, began: secrets.For("")}}
}

// crowdedEngine has no room for another piece of text until makeRoom is called.
func crowdedEngine() (e *Engine, makeRoom func()) {
	e = &Engine{streaming: make(chan struct{}, 1)}
	e.streaming <- struct{}{}
	return e, func() { <-e.streaming; synctest.Wait() }
}

func TestTextThatWaitsHoldsUpNoCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, makeRoom := crowdedEngine()
		defer makeRoom()
		call := streamingCall(e)
		go func() { _ = call.Text("x", 0) }()
		synctest.Wait()
		if len(call.tree.mu) > 0 {
			t.Error("the text has locked its tree, so a cancel would wait for all the text before it")
		}
	})
}

func TestSiblingsTakeOnePlaceAmongTheStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Engine{streaming: make(chan struct{}, maxStreaming)}
		call := streamingCall(e)
		call.tree.mu.Lock()
		defer call.tree.mu.Unlock()
		for range 3 {
			go func() { _ = call.Text("x", 0) }()
		}
		synctest.Wait()
		if taken := len(e.streaming); taken > 1 {
			t.Errorf("a tree commits one piece at a time, and has taken %d places", taken)
		}
	})
}

func TestTextThatWaitsMeetsASecretSetMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const secret = "correct-horse-battery"
		e, makeRoom := crowdedEngine()
		call := streamingCall(e)
		go func() { _ = call.Text(secret, 0) }()
		synctest.Wait()
		call.watch.secrets.Add(secret)
		makeRoom()
		if call.watch.held.String() != secret {
			t.Error("the text went to its step as it was masked before the secret was known")
		}
	})
}
