package steps

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/leak"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
	"github.com/holdfast/holdfast/conformance/internal/upstream"
)

// marker is no secret, and has the shape of none. A store in which the scan
// cannot find it is one that the scan cannot read.
const marker = "a harmless marker for the scan of the conformance kit"

// A place is some bytes to scan.
type place struct {
	name string
	data []byte
}

// noSecretIsLeft scans all that has left the target, and all that it keeps.
func (w *World) noSecretIsLeft(ctx context.Context) error {
	if err := w.upstream.ScriptModel(markerTask, upstream.Script{{Turn: 1, Action: upstream.Say, Value: marker}}); err != nil {
		return kitErrorf("%w", err)
	}
	if err := w.probe(ctx, markerTask+" "+marker, marker); err != nil {
		return err
	}
	if err := w.readEverything(ctx); err != nil {
		return err
	}
	store, storeErr := w.storePlaces()
	outside, err := w.outsidePlaces()
	if err != nil {
		return kitErrorf("%w", err)
	}
	w.log.Add(timeline.Step, "scanning %d bytes of the store, and %d of replies, calls and output", size(store), size(outside))

	switch found := findIn(slices.Concat(store, outside), w.values); {
	case len(found) > 0:
		return fmt.Errorf("secrets were found:\n%s", strings.Join(found, "\n"))
	case storeErr != nil:
		return inconclusivef("the scan could not read the store: %w", storeErr)
	case len(findIn(store, map[string]string{"the marker": marker})) == 0:
		return inconclusivef("no secret is in the replies, calls or output, but the scan cannot read the store: "+
			"a finished run's text is nowhere in its %d bytes. If it is compressed, encrypted or elsewhere, give a command that dumps it", size(store))
	}
	return nil
}

// storePlaces returns what the target keeps and, on the simulated disk, all that it ever wrote.
func (w *World) storePlaces() ([]place, error) {
	var places []place
	files, err := w.target.Stored()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		places = append(places, place{"the name of the file " + name, []byte(name)}, place{"the file " + name, files[name]})
	}
	if w.disk != nil {
		written := w.disk.Written()
		for _, name := range slices.Sorted(maps.Keys(written)) {
			for _, piece := range written[name] {
				places = append(places, place{"what was once written to " + name, piece})
			}
		}
	}
	return places, err
}

func (w *World) outsidePlaces() ([]place, error) {
	output, err := os.ReadFile(w.target.OutputFile())
	places := []place{{"the server's output", output}}
	for _, reply := range w.client.Replies() {
		places = append(places, place{fmt.Sprint("the reply to ", reply.Request), fmt.Appendf(nil, "%v\n%s", reply.Header, reply.Body)})
	}
	for _, call := range w.upstream.Received() {
		places = append(places, place{"a call to " + call.Party, call.Raw})
	}
	return places, err
}

// findIn describes, once each, the findings of the named values.
func findIn(places []place, values map[string]string) (lines []string) {
	scanner := leak.NewScanner(values)
	for _, p := range places {
		for _, f := range scanner.Scan(p.name, p.data) {
			if !slices.Contains(lines, f.String()) {
				lines = append(lines, f.String())
			}
		}
	}
	return lines
}

func size(places []place) (n int) {
	for _, p := range places {
		n += len(p.data)
	}
	return n
}

// readEverything asks for all that the target would serve about the scenario's runs.
func (w *World) readEverything(ctx context.Context) error {
	if _, err := w.listRuns(ctx, "operator"); err != nil {
		return err
	}
	if len(w.threads) > 0 {
		if _, err := w.get(ctx, "operator", "/v1/threads"); err != nil {
			return err
		}
	}
	for _, r := range w.runs {
		if _, err := w.get(ctx, r.owner, r.path()); err != nil {
			return err
		}
		if slices.Contains(w.config.Claims, ClaimEvents) {
			if _, err := w.eventPages(ctx, r, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
