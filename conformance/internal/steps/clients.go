package steps

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

const runTool = "run_agent"

func (w *World) callsTool(ctx context.Context, caller, tool, agent, policy, arguments, key, headerKey, twist string) error {
	if err := w.expand(&arguments, &key); err != nil {
		return err
	}
	params := mcpParams{Name: tool, Arguments: []byte(arguments)}
	params.Meta.Key = key
	r, err := w.mcpRequest(binding{caller, agent, policy}, "tools/call", params)
	if err != nil {
		return err
	}
	if headerKey != "" {
		r.Header.Set("Idempotency-Key", headerKey)
	}
	if twist != "" {
		next := len(w.calls("the model")) + 1
		return w.abandon(ctx, r, 0, func() error {
			if err := w.holding(ctx, "the model", next); err != nil || twist == "hangs up" {
				return err
			}
			return w.kill(ctx)
		})
	}
	if err := w.sendMCP(ctx, r); err != nil {
		return err
	}
	// As with a submission, in every scenario a key keeps its run.
	s, handle := scope{caller, agent, cmp.Or(key, headerKey)}, field(w.replies[0], "structuredContent.handle")
	if tool != runTool || s.key == "" || handle == "" {
		return nil
	}
	if before, ok := w.admitted[s]; ok && before != handle {
		return fmt.Errorf("the key %q was already admitted as run %s, but %s", s.key, before, w.replies[0])
	}
	w.admitted[s] = handle
	return nil
}

// toolResult returns the last call's result, which must have one text and structured content.
func (w *World) toolResult() (reply *client.Reply, structured gjson.Result, isError bool, err error) {
	if reply, err = w.onlyReply(); err != nil {
		return nil, structured, false, err
	}
	result := gjson.ParseBytes(reply.Body)
	structured = result.Get("structuredContent")
	if reply.Status != http.StatusOK || result.Get("content.#").Int() != 1 || result.Get("content.0.type").Str != "text" || !structured.IsObject() {
		err = fmt.Errorf(`want a result with one text in "content", and "structuredContent", but %s`, reply)
	}
	return reply, structured, result.Get("isError").Bool(), err
}

// callReturns also holds the text, which is all that a model reads, to the structured content.
func (w *World) callReturns(name, want string) error {
	reply, got, isError, err := w.toolResult()
	if err != nil {
		return err
	}
	handle, state, text := got.Get("handle").Str, got.Get("state").Str, field(reply, "content.0.text")
	switch {
	case handle == "" || state == "":
		return fmt.Errorf(`want a run with a "handle" and a "state", but %s`, reply)
	case want != "" && state != want && (want != "unfinished" || !active(state)):
		return fmt.Errorf("want run %q to be %s, but %s", name, want, reply)
	case isError != oneOf("failed or cancelled", state):
		return fmt.Errorf(`want "isError" on a run that failed or was cancelled, and on no other, but %s`, reply)
	case state == "succeeded" && text != got.Get("output").Str:
		return fmt.Errorf("want the text to be the output with nothing added, but %s", reply)
	case !oneOf(finalStates, state) && (!strings.Contains(text, handle) || !strings.Contains(text, got.Get("question.text").Str)):
		return fmt.Errorf("want the text to hold the handle, and any question, but %s", reply)
	}
	return w.nameRun(name, handle, reply.Request.Caller)
}

func (w *World) callIsRefused(codes string) error {
	reply, got, isError, err := w.toolResult()
	if err == nil && (!isError || got.Get("handle").Exists() || !oneOf(codes, got.Get("error.code").Str)) {
		err = fmt.Errorf(`want "isError", the code %s and no handle, but %s`, codes, reply)
	}
	return err
}

// recovers checks the whole list, in order, and names the runs that are new to the scenario.
func (w *World) recovers(ctx context.Context, caller, list, agent, policy string) error {
	if err := w.callsTool(ctx, caller, "recover_runs", agent, policy, "{}", "", "", ""); err != nil {
		return err
	}
	reply, got, isError, err := w.toolResult()
	if err != nil {
		return err
	}
	names, runs := strings.Fields(strings.ReplaceAll(list, ",", "")), got.Get("runs")
	if isError || !runs.IsArray() || len(runs.Array()) != len(names) {
		return fmt.Errorf(`want "runs" to list %q, but %s`, names, reply)
	}
	for i, run := range runs.Array() {
		handle := run.Get("handle").Str
		if handle == "" || !strings.Contains(field(reply, "content.0.text"), handle) {
			return fmt.Errorf(`want each run's "handle", also in the text, but %s`, reply)
		}
		if err := w.nameRun(names[i], handle, caller); err != nil {
			return fmt.Errorf("in place %d of the list: %w", i+1, err)
		}
	}
	return nil
}

// recoversIfAdmitted holds the list to the HTTP API, after a call that may or may not have been admitted.
func (w *World) recoversIfAdmitted(ctx context.Context, caller, name, agent string) error {
	runs, err := w.listRuns(ctx, caller)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		name = ""
	}
	return w.recovers(ctx, caller, name, agent, "")
}

func (w *World) isOffered(ctx context.Context, caller, list, agent, policy string) error {
	r, err := w.mcpRequest(binding{caller, agent, policy}, "tools/list", mcpParams{})
	if err == nil {
		err = w.sendMCP(ctx, r)
	}
	if err != nil {
		return err
	}
	var names []string
	for _, tool := range gjson.GetBytes(w.replies[0].Body, "tools").Array() {
		names = append(names, tool.Get("name").Str)
		for _, fixed := range []string{"tenant", "subject", "agent", "key"} {
			if tool.Get("inputSchema.properties." + fixed).Exists() {
				return fmt.Errorf("the schema of %s asks the model for the %s", tool.Get("name"), fixed)
			}
		}
	}
	if slices.Sort(names); !slices.Equal(names, slices.Sorted(strings.SplitSeq(list, ", "))) {
		return fmt.Errorf("want the tools %s, but they are %q: %s", list, names, w.replies[0])
	}
	return nil
}

// hasPolicy keeps names and fingerprints one to one.
func (w *World) hasPolicy(ctx context.Context, agent, name string) error {
	reply, err := w.get(ctx, "client", "/v1/agents/"+agent)
	if err != nil {
		return err
	}
	fingerprint := field(reply, "policy")
	if fingerprint == "" {
		return fmt.Errorf(`want an agent with a "policy", but %s`, reply)
	}
	for other, named := range w.policies {
		if (other == name) != (named == fingerprint) {
			return fmt.Errorf("want policy %q, but the agent has %s, and policy %q is %s", name, fingerprint, other, named)
		}
	}
	w.policies[name] = fingerprint
	return nil
}
