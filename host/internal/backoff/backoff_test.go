package backoff

import (
	"math"
	"testing"
	"time"
)

func TestAPauseDoublesUpToTheLongest(t *testing.T) {
	for earlier, most := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 5: 32 * time.Second, 6: time.Minute, math.MaxInt: time.Minute} {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := Pause(time.Second, time.Minute, earlier)
			if seen[pause] = true; pause > most || pause < most*3/4 {
				t.Fatalf("after %d failures: got %v, want three quarters or more of %v", earlier, pause, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures every pause is the same", earlier)
		}
	}
}
