package steps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/conformance/internal/leak"
	"github.com/holdfast/holdfast/conformance/internal/timeline"
)

// noSecretIsLeft scans all that has left the target, and all that it keeps.
func (w *World) noSecretIsLeft(ctx context.Context) error {
	if err := w.readEverything(ctx); err != nil {
		return err
	}
	scanner := leak.NewScanner(w.values)
	findings, stored, err := scanner.ScanDir(w.target.DataDir)
	output, outputErr := os.ReadFile(w.target.OutputFile())
	if err := errors.Join(err, outputErr); err != nil {
		return inconclusivef("the scan could not read everything: %w", err)
	}
	findings = append(findings, scanner.Scan("the server's output", output)...)
	for _, reply := range w.client.Replies() {
		findings = append(findings, scanner.Scan(fmt.Sprint("the reply to ", reply.Request), fmt.Appendf(nil, "%v\n%s", reply.Header, reply.Body))...)
	}
	for _, call := range w.upstream.Received() {
		findings = append(findings, scanner.Scan("a call to "+call.Party, call.Raw)...)
	}
	w.log.Add(timeline.Step, "scanned %d bytes of files and %d of output", stored, len(output))

	var lines []string
	for _, f := range findings {
		if !slices.Contains(lines, f.String()) {
			lines = append(lines, f.String())
		}
	}
	switch {
	case len(lines) > 0:
		return fmt.Errorf("secrets were found:\n%s", strings.Join(lines, "\n"))
	case stored == 0:
		return inconclusivef("the data directory holds nothing, so the scan did not see the target's store")
	}
	return nil
}

// readEverything asks for all that the target would serve about the scenario's runs.
func (w *World) readEverything(ctx context.Context) error {
	if _, err := w.listStates(ctx, "operator"); err != nil {
		return err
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
