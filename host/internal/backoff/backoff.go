// Package backoff says how long to pause before something that failed is tried again.
package backoff

import (
	"math/rand/v2"
	"time"
)

// Pause begins at first, and doubles with each earlier failure up to longest. It takes
// up to a quarter off at random, so that those who failed together do not return together.
func Pause(first, longest time.Duration, earlier int) time.Duration {
	pause := first
	for ; earlier > 0 && pause < longest; earlier-- {
		pause *= 2
	}
	pause = min(pause, longest)
	return pause - rand.N(pause/4+1)
}
