//go:build unix

package conformance

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCopiesHaveOneStoreThatIsResetAroundThem(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	t.Setenv("LOG", log)
	server, pidDir := fakeCommand(t, "forgets")
	r, err := Run(t.Context(), Options{
		Command:      append([]string{"sh", "-c", `echo start "$CONFORM_STORE" "$CONFORM_DATA_DIR" >>"$LOG"; exec "$@"`, "sh"}, server...),
		KillCommand:  `echo kill "$CONFORM_STORE" "$CONFORM_DATA_DIR" >>"$LOG"`,
		ResetCommand: `echo reset "$CONFORM_STORE" "$CONFORM_DATA_DIR" >>"$LOG"`,
		Profiles:     []string{profileCluster}, Filter: "^Copies that start at once",
	})
	if err != nil || r.Count(Failed) != 1 || !strings.HasPrefix(r.Scenarios[0].Message, "on copy 1: ") {
		t.Fatalf("copies that share nothing gave the error %v and:\n%s", err, r.Summary())
	}
	checkNoneLeft(t, pidDir)

	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	var stores []string
	events, dirs := map[string]string{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		stores = append(stores, words[1])
		events[words[1]] += words[0] + " "
		dirs[words[2]] = true
	}
	var got []string
	for _, store := range slices.Compact(stores) {
		got = append(got, events[store])
	}
	// The first is the one plain run.
	want := []string{"reset start kill reset ", "reset start start start kill kill kill reset "}
	if diff := cmp.Diff(want, got); diff != "" || len(dirs) != 4 {
		t.Errorf("there were %d data directories, and these events by store (-want +got):\n%s", len(dirs), diff)
	}
}

func TestToAskForAProfileIsToClaimIt(t *testing.T) {
	o, err := Options{Command: []string{"server"}, ResetCommand: "true", Profiles: []string{profileCluster, "vault", "seal"}, Claims: []string{"threads"}}.complete()
	if diff := cmp.Diff([]string{"threads", "vault"}, o.Claims); err != nil || diff != "" {
		t.Errorf("got the error %v and the claims (-want +got):\n%s", err, diff)
	}
}
