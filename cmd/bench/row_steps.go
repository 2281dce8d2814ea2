package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"
)

const (
	bytesStored  = "Bytes stored"
	bytesPerStep = "Bytes a step"
	secondsTaken = "Seconds"

	toolResultSize = 256
)

const stepsConfig = modelConfig + `tools = ["look"]
budget = { model_calls = %d, tool_calls = %d }

[tools.look]
url = "%[1]s/look"
effect = "repeatable"
`

func toolSteps(n int) string { return number(float64(n)) + " tool steps" }

// stepTrials compare how much a long run and a short one add to the data directory.
func (b *bench) stepTrials() (trials []trial) {
	for _, steps := range []int{b.steps / 10, b.steps} {
		trials = append(trials, trial{toolSteps(steps), (&toolLoop{steps: steps}).measure})
	}
	return trials
}

// A toolLoop is a model that calls a tool so many times, and that tool.
type toolLoop struct {
	steps int
	taken atomic.Int64
}

// measure takes sizes with the host stopped, when SQLite has folded its log into the database.
func (l *toolLoop) measure(ctx context.Context, r *rig) ([]sample, error) {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", l.serveModel)
	routes.HandleFunc("POST /look", l.serveTool)
	url, err := r.serve(&http.Server{Handler: routes})
	if err != nil {
		return nil, err
	}
	options := hostOptions{dir: filepath.Join(r.dir, "host"), config: fmt.Sprintf(stepsConfig, url, l.steps+1, l.steps)}
	if err := r.startAndStop(ctx, options); err != nil {
		return nil, err
	}
	before, err := diskBytes(options.dir)
	if err != nil {
		return nil, err
	}
	h, err := r.startHost(ctx, options)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	run, err := h.submit(ctx, "?wait=30m", "Look until you are done.")
	if err != nil {
		return nil, err
	}
	took := time.Since(began)
	if run.State != "succeeded" || run.Usage.ToolCalls != l.steps || l.taken.Load() != int64(l.steps) {
		return nil, fmt.Errorf("the tool was called %d times, and the run is %+v", l.taken.Load(), run)
	}
	h.stop()
	after, err := diskBytes(options.dir)
	stored := float64(after - before)
	return []sample{{bytesStored, stored}, {bytesPerStep, stored / float64(l.steps)}, {secondsTaken, took.Seconds()}}, err
}

func (l *toolLoop) serveModel(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	reply := beginCompletion(w)
	if n := l.taken.Load(); n < int64(l.steps) {
		reply.callTool(fmt.Sprintf("call_%06d", n), "look", fmt.Sprintf(`{"page":"%06d"}`, n))
		reply.finish("tool_calls")
		return
	}
	reply.say("Done.")
	reply.finish("stop")
}

func (l *toolLoop) serveTool(w http.ResponseWriter, _ *http.Request) {
	var j job
	j.fill("tool", l.taken.Add(1))
	fmt.Fprintf(w, "%s", j.text[:toolResultSize])
}
