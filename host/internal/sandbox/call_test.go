package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins"
)

func TestCall(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		p := provider(t, load(t, wasm, Options{CallTimeout: time.Minute}))
		for _, size := range []int{0, 1, minRequestBuffer - 200, minRequestBuffer, keepBytes / 2, 7} {
			task := strings.Repeat("é\n", size/3) + "\x00\"<"[:size%3]
			wantAnswer(t, p, "a", task, task)
		}

		_, err := do(t.Context(), p, "a", "error the disk is full")
		wantError(t, err, "provider rogue (test.wasm): step: the disk is full")
		wantCode(t, err, abi.Unavailable)
		wantAnswer(t, p, "a", "count", "8") // An error value does not cost the instance.
	})
}

func TestFailureCostsOnlyTheInstance(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		patient := provider(t, load(t, wasm, Options{MaxMemory: 32 << 20, CallTimeout: time.Minute}))
		hasty := provider(t, load(t, wasm, Options{CallTimeout: 500 * time.Millisecond}))
		for _, c := range []struct {
			plugin     *Plugin
			task, want string
		}{
			{patient, "trap", "out of bounds memory access"},
			{patient, "panic no such luck", "panic: no such luck"},
			{patient, "exit", "exited with status 0"},
			{patient, "grow", "limits.plugin_memory (32 MiB)"},
			{hasty, "loop", "limits.plugin_call (500ms)"},
			{hasty, "sleep", "limits.plugin_call (500ms)"},
		} {
			t.Run(c.task, func(t *testing.T) {
				wantAnswer(t, c.plugin, "a", "hello", "hello")
				_, err := do(t.Context(), c.plugin, "a", c.task)
				wantError(t, err, "provider rogue (test.wasm): step: ", c.want)
				wantCode(t, err, "")
				if strings.Contains(err.Error(), "\n") || !strings.HasSuffix(err.Error(), c.want) {
					t.Errorf("the error holds more than the cause: %v", err)
				}
				wantAnswer(t, c.plugin, "a", "count", "1")
			})
		}
	})
}

func TestGuestSeesOnlyClockAndRandomness(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		p := provider(t, load(t, wasm, Options{}))
		words := map[string]bool{}
		for _, tenant := range []string{"a", "b"} {
			before := time.Now().Unix()
			answer, err := do(t.Context(), p, tenant, "look")
			must(t, err)
			var environment, files, now int64
			var word string
			_, err = fmt.Sscan(answer, &environment, &files, &now, &word)
			must(t, err)
			if environment != 0 || files != 0 || now < before || now > time.Now().Unix() || words[word] {
				t.Errorf("the guest saw %q", answer)
			}
			words[word] = true
		}
	})
}

func TestGoGuestCollectsItsGarbage(t *testing.T) {
	wasm := build(t, directGuestPath)
	t.Run("small messages", func(t *testing.T) {
		p := provider(t, load(t, wasm, Options{MaxMemory: 16 << 20}))
		task := strings.Repeat("x", 1<<10)
		for range 100 {
			wantAnswer(t, p, "a", "litter", "litter")
		}
		for range 8000 {
			wantAnswer(t, p, "a", task, task)
		}
	})
	t.Run("large messages", func(t *testing.T) {
		p := provider(t, load(t, wasm, Options{MaxMemory: 78 << 20, CallTimeout: time.Minute}))
		// Each needs a new buffer, and there is no room to keep the old ones too.
		for i := range 6 {
			task := strings.Repeat("x", 16<<20+i<<16)
			wantAnswer(t, p, "a", task, task)
		}
	})
}

func TestOversizedRequestLeavesTheInstanceAlone(t *testing.T) {
	p := provider(t, load(t, build(t, directGuestPath), Options{MaxMemory: 16 << 20}))
	wantAnswer(t, p, "a", "count", "1")
	_, err := do(t.Context(), p, "a", strings.Repeat("x", 16<<20))
	wantError(t, err, "the request is larger than limits.plugin_memory (16 MiB)")
	wantAnswer(t, p, "a", "count", "2")
}

func TestCloseInterruptsCalls(t *testing.T) {
	eachConvention(t, func(t *testing.T, wasm []byte) {
		book, logger := newLogBook()
		m := load(t, wasm, Options{CallTimeout: time.Hour, Logger: logger})
		errs := make(chan error)
		var p *Plugin
		for _, task := range []string{"loop", "sleep"} {
			ledger := bind(t, m, Binding{Kind: abi.KindLedger, Name: "rogue"})
			// One call runs, and the other waits for its instance.
			for range 2 {
				go func() {
					_, err := get(context.Background(), ledger, "log started", task)
					errs <- err
				}()
			}
			<-book.written
			p = ledger
		}

		must(t, m.sandbox.Close(t.Context()))
		for range 4 {
			if err := <-errs; !errors.Is(err, errClosed) {
				t.Errorf("an interrupted call gave %v", err)
			}
		}
		<-m.sandbox.released
		_, err := get(t.Context(), p, "count")
		wantError(t, err, "shutting down")
		_, err = m.sandbox.Load(t.Context(), "late.wasm", wasm)
		wantError(t, err, "shutting down")
	})
}

func TestStockBundleLoads(t *testing.T) {
	m := load(t, plugins.Stock(), Options{})
	wantAnswer(t, bind(t, m, Binding{Kind: abi.KindProvider, Name: "echo"}), "a", "hello", "hello")
}
