package httpdoor

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestAQuietStreamIsKeptAliveUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := httptest.NewRecorder()
		x := &exchange{w: w}
		x.beginStream()
		// Sending nothing is still silence.
		for _, text := range []string{"data: a\n\n", "", "", "", ""} {
			if err := x.send(text); err != nil {
				t.Fatal(err)
			}
			time.Sleep(keepAlive/2 - time.Second)
		}
		x.stopKeepAlive()
		time.Sleep(10 * keepAlive)
		if got, want := w.Body.String(), "data: a\n\n:\n\n:\n\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
