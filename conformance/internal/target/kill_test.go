//go:build unix

package target

import (
	"os"
	"strings"
	"testing"
	"time"
)

// The shell ends at once on SIGTERM, whatever its child does.
func TestStopJudgesTheServerBehindAWrapper(t *testing.T) {
	wrapped := []string{"sh", "-c", `"$@"; exit`, "sh", os.Args[0], serverArgument}
	target := open(t, Options{})
	must(t, target.Start(t.Context(), wrapped, nil))
	must(t, target.Stop(t.Context()))

	must(t, target.Start(t.Context(), append(wrapped, ignoresTerm), nil))
	patience := target.patience
	target.patience = 500 * time.Millisecond
	err := target.Stop(t.Context())
	target.patience = patience
	if err == nil || !strings.Contains(err.Error(), "still running") {
		t.Errorf("a server that ignores SIGTERM gave the error %v", err)
	}
}
