package sdkcheck

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/holdfast/holdfast/host/config"
)

// The result is just within limits.model_reply.
func TestTheLongestResultFitsAnAdaptersMemory(t *testing.T) {
	const pieces = 17
	piece := strings.Repeat("word \"é\" <b>\n", 70_000)
	s := newSite(t, slices.Repeat(reply{says(piece)}, pieces))
	s.cfg.Limits.PluginCall = config.Duration(time.Minute)
	s.restart()

	whole := s.complete(chat("plain", "go"), keyed("k"))
	replay := s.read(chat("plain", "go"), keyed("k"))
	for i, got := range []string{whole, replay.end(), outputOf(s.peer("plain", annsToken).get(a2a.TaskID(replay.ID)))} {
		if got != strings.Repeat(piece, pieces) {
			t.Errorf("reading %d is not the result; it has %d bytes", i, len(got))
		}
	}
}
