package share

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

// flood takes one at a time until it is refused.
func flood(p *Pool, tenant string) (taken int) {
	for p.Take(tenant, 1) {
		taken++
	}
	return taken
}

func TestAFloodLeavesRoom(t *testing.T) {
	p := New(160)
	if a, b := flood(p, "a"), flood(p, "b"); a != 120 || b != 30 {
		t.Fatalf("two floods took %d and %d of 160", a, b)
	}
	if !p.Take("quiet", 10) || p.Take("late", 1) {
		t.Error("a tenant that holds nothing should get all that is left, and no more")
	}
	p.Return("quiet", 10)

	// The first is quicker to ask for whatever comes free, and keeps only what rounding gives it.
	for range 100 {
		p.Return("a", 1)
		p.Return("b", 1)
		flood(p, "a")
		flood(p, "b")
	}
	if a, b := p.held["a"], p.held["b"]; max(a-b, b-a) > 2*greed {
		t.Errorf("two floods settled at %d and %d", a, b)
	}
}

func TestAnAmountLargerThanThePoolGoesAlone(t *testing.T) {
	p := New(4)
	if !p.Take("a", 5) || p.Take("b", 1) {
		t.Fatal("want the first to be given, and nothing beside it")
	}
	p.Return("a", 5)
	if !p.Take("b", 1) || p.Take("a", 5) {
		t.Error("it was given beside another")
	}
}

func TestWaitersKeepTheirOrderAndHoldUpNoOtherTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, served := New(40), make(chan string, 10)
		wait := func(ctx context.Context, tenant, name string, amount int64) {
			go func() {
				if err := p.Wait(ctx, tenant, amount); errors.Is(err, context.Canceled) {
					name += " gave up"
				}
				served <- name
			}()
			synctest.Wait()
		}
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(served) > 0 {
				got = append(got, <-served)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		impatient, giveUp := context.WithCancel(t.Context())
		wait(t.Context(), "a", "first", 20)
		wait(impatient, "a", "large", 20)
		wait(t.Context(), "a", "small", 1)
		wait(t.Context(), "a", "last", 20)
		wait(t.Context(), "b", "other", 5)
		expect("first", "other")
		giveUp()
		expect("large gave up", "small")
		p.Return("a", 20)
		expect("last")
		p.Return("a", 21)
		p.Return("b", 5)
		if p.Used() != 0 || len(p.held)+len(p.lines) != 0 {
			t.Errorf("%d is still held, by %v", p.Used(), p.held)
		}
	})
}
