package sandbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestInstancesAreNotShared(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		m := load(t, wasm, Options{})
		first, second := provider(t, m), provider(t, m)
		for _, count := range []string{"1", "2"} {
			wantAnswer(t, first, "a", "count", count)
			wantAnswer(t, first, "b", "count", count)
			wantAnswer(t, second, "a", "count", count)
		}
	})
}

func TestCapEvictsTheLongestUnused(t *testing.T) {
	p := provider(t, load(t, build(t, directGuestPath), Options{MaxInstances: 2}))
	for _, step := range [][2]string{{"a", "1"}, {"b", "1"}, {"a", "2"}, {"c", "1"}, {"a", "3"}, {"b", "1"}} {
		wantAnswer(t, p, step[0], "count", step[1])
	}
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	p := provider(t, load(t, build(t, directGuestPath), Options{MaxInstances: 4}))
	var wg sync.WaitGroup
	for i := range 30 {
		wg.Go(func() {
			for j := range 20 {
				task := strconv.Itoa(i*100 + j)
				if got, err := do(t.Context(), p, strconv.Itoa(i%6), task); got != task {
					t.Errorf("task %s gave %q, %v", task, got, err)
				}
			}
		})
	}
	wg.Wait()
}

// The tests below run the pool on a simulated clock, with empty instances.

func laneOf(family, tenant string) laneKey { return laneKey{&Plugin{family: family}, tenant} }

// hold keeps a slot for a time, and returns the instance that was in it.
func hold(ctx context.Context, p *pool, key laneKey, d time.Duration) (*instance, error) {
	s, err := p.acquire(ctx, key)
	if err != nil {
		return nil, err
	}
	defer p.release(s)
	if s.instance == nil {
		s.instance = &instance{watchdog: newWatchdog(context.Background(), time.Hour)}
	}
	time.Sleep(d)
	return s.instance, nil
}

func simulate(t *testing.T, policy policy, test func(*testing.T, *pool, *sync.WaitGroup)) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t.Context(), policy)
		var wg sync.WaitGroup
		test(t, p, &wg)
		wg.Wait()
		time.Sleep(policy.idleLife + time.Second)
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.slots+len(p.lanes)+p.queue.Len()+len(p.busyByTenant)+len(p.busyByFamily)+len(p.busyByPair) != 0 {
			t.Errorf("an unused pool still holds %+v", p)
		}
	})
}

func TestNoHogStarvesTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		hog     func(i string) laneKey
		victims []laneKey
	}{
		"plugin": {func(i string) laneKey { return laneOf("hog", i) }, []laneKey{laneOf("other", "0")}},
		"tenant": {func(i string) laneKey { return laneOf(i, "hog") }, []laneKey{laneOf("0", "other")}},
		"both":   {func(string) laneKey { return laneOf("hog", "hog") }, []laneKey{laneOf("hog", "other"), laneOf("other", "hog")}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, capacity := range []int{4, 16} {
				simulate(t, sharedPolicy(capacity), func(t *testing.T, p *pool, wg *sync.WaitGroup) {
					for i := range 50 {
						wg.Go(func() { _, _ = hold(t.Context(), p, c.hog(strconv.Itoa(i)), 5*time.Second) })
					}
					synctest.Wait()
					for _, victim := range c.victims {
						start := time.Now()
						if _, err := hold(t.Context(), p, victim, 0); err != nil || time.Since(start) > 0 {
							t.Errorf("waited %v; %v", time.Since(start), err)
						}
					}
				})
			}
		})
	}
}

func TestLanesTakeTurnsInAFullPool(t *testing.T) {
	simulate(t, sharedPolicy(1), func(t *testing.T, p *pool, wg *sync.WaitGroup) {
		var mu sync.Mutex
		instances := map[*instance]bool{}
		for _, tenant := range []string{"a", "b"} {
			key := laneOf("p", tenant)
			for range 500 {
				wg.Go(func() {
					in, _ := hold(t.Context(), p, key, time.Millisecond)
					mu.Lock()
					defer mu.Unlock()
					instances[in] = true
				})
			}
		}
		synctest.Wait()
		start := time.Now()
		if _, err := hold(t.Context(), p, laneOf("p", "c"), 0); err != nil || time.Since(start) > 3*turn {
			t.Errorf("a third tenant waited %v; %v", time.Since(start), err)
		}
		wg.Wait()
		if len(instances) > int(time.Second/turn)+2 {
			t.Errorf("a second of calls started %d instances", len(instances))
		}
	})
}

func TestIdleInstancesExpire(t *testing.T) {
	simulate(t, sharedPolicy(4), func(t *testing.T, p *pool, _ *sync.WaitGroup) {
		unused, _ := hold(t.Context(), p, laneOf("p", "a"), 0)
		key := laneOf("p", "b")
		first, _ := hold(t.Context(), p, key, 0)
		for range 3 {
			time.Sleep(p.idleLife * 2 / 3)
			if in, _ := hold(t.Context(), p, key, 0); in != first {
				t.Error("an instance in use was replaced")
			}
		}
		if unused.err() == nil {
			t.Error("an unused instance was kept")
		}
	})
}

func TestPoolUnderRandomLoad(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		simulate(t, sharedPolicy(1+random.IntN(8)), func(t *testing.T, p *pool, wg *sync.WaitGroup) {
			var keys []laneKey
			for i := range 12 {
				keys = append(keys, laneOf(strconv.Itoa(i%3), strconv.Itoa(i%4)))
			}
			var mu sync.Mutex
			owners := map[*instance]laneKey{}
			millis := func(n int) time.Duration { return time.Duration(random.IntN(n)) * time.Millisecond }
			for range 200 {
				key, arrival, patience, work := keys[random.IntN(len(keys))], millis(500), millis(300), millis(30)
				if random.IntN(2) == 0 {
					patience = time.Hour
				}
				wg.Go(func() {
					time.Sleep(arrival)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					in, err := hold(ctx, p, key, work)
					if err != nil {
						if patience == time.Hour || !errors.Is(err, context.DeadlineExceeded) {
							t.Errorf("seed %d: after %v: %v", seed, patience, err)
						}
						return
					}
					mu.Lock()
					defer mu.Unlock()
					if owner, used := owners[in]; used && owner != key {
						t.Errorf("seed %d: an instance served two lanes", seed)
					}
					owners[in] = key

					p.mu.Lock()
					defer p.mu.Unlock()
					live := 0
					for in := range owners {
						if in.err() == nil {
							live++
						}
					}
					if live > p.capacity {
						t.Errorf("seed %d: %d instances in a pool of %d", seed, live, p.capacity)
					}
				})
			}
		})
	}
}
