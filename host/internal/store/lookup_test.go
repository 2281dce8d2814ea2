package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/ledgertest"
)

// A slowReader holds a get of the key "slow" after it has read, and fails any that has "bad".
type slowReader struct {
	*ledgertest.Ledger
	release chan struct{}
}

func (l slowReader) Get(ctx context.Context, keys [][]byte) ([]abi.Entry, error) {
	has := func(want string) bool {
		return slices.ContainsFunc(keys, func(key []byte) bool { return string(key) == want })
	}
	if has("bad") {
		return nil, errors.New("a bad sector")
	}
	found, err := l.Ledger.Get(ctx, keys)
	if has("slow") {
		<-l.release
	}
	return found, err
}

// lookUpTogether asks for keys while every looker has a get in flight. Only after those began does it store "slow" and "a", with their names as values.
func lookUpTogether(t *testing.T, keys ...string) (answers []string, reads int) {
	t.Helper()
	disk := ledgertest.New()
	ledger := slowReader{disk.Connect(), make(chan struct{})}
	s := open(t, ledger)
	var readers sync.WaitGroup
	for range maxLookers {
		readers.Go(func() { _, _ = s.lookUp(t.Context(), []byte("slow")) })
		synctest.Wait()
	}
	if _, err := s.commit(abi.Txn{Puts: []abi.Put{{Key: []byte("slow"), Value: []byte("slow")}, {Key: []byte("a"), Value: []byte("a")}}}); err != nil {
		t.Fatal(err)
	}
	answers, before := make([]string, len(keys)), disk.Counts()
	for i, key := range keys {
		readers.Go(func() {
			entry, err := s.lookUp(t.Context(), []byte(key))
			answers[i] = fmt.Sprintf("%s %t", entry.Value, err == nil)
		})
	}
	synctest.Wait()
	close(ledger.release)
	readers.Wait()
	return answers, disk.Counts().Since(before).Reads
}

func TestLookupsShareAGetThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers, reads := lookUpTogether(t, "slow", "absent", "a", "a")
		if want := []string{"slow true", " true", "a true", "a true"}; !slices.Equal(answers, want) || reads != 1 {
			t.Errorf("got %q in %d reads; want %q in one", answers, reads, want)
		}
	})
}

func TestAnUnreadableKeyFailsNoOtherLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if answers, _ := lookUpTogether(t, "a", "bad"); !slices.Equal(answers, []string{"a true", " false"}) {
			t.Errorf("got %q", answers)
		}
	})
}
