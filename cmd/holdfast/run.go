package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newRunCommand(s *settings) *cobra.Command {
	var sub api.Submission
	var taskContext string
	cmd := &cobra.Command{
		Use:   "run [flags] TASK",
		Short: "Run an agent and stream its answer",
		Long: `Run an agent on TASK, and stream its answer to standard output. If TASK is "-",
it is read from standard input.

With --key the command is safe to repeat: it joins the run that the key began,
and nothing runs twice. Stopping the command does not cancel the run.

If the agent asks a question and standard input is a terminal, type the answer
there. Otherwise the run waits, and the command that answers it is printed.`,
		Args: arguments("TASK"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkRunFlags(cmd, &sub); err != nil {
				return err
			}
			return s.withLink(false, func(l *link) (err error) {
				if sub.Task, err = l.readText(cmd.InOrStdin(), "task", args[0]); err != nil {
					return err
				}
				if sub.Context = json.RawMessage(taskContext); taskContext != "" && !json.Valid(sub.Context) {
					return errors.New(`--context must be a JSON object, with straight quotes, such as '{"customer": 7}'`)
				}
				if sub.Agent, err = l.chooseAgentIn(cmd.Context(), sub.Thread, sub.Agent); err != nil {
					return err
				}
				if !cmd.Flags().Changed("key") {
					sub.Key = rand.Text()
				}
				err = runTask(cmd, s, l, sub)
				if cmd.Context().Err() != nil && err != nil {
					return exitError{exitFailed, fmt.Errorf("stopped, but the run is not cancelled; repeat the command with --key %q to join it", sub.Key)}
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&sub.Agent, "agent", "", "the `AGENT` to run (default: the thread's, or the host's only one)")
	flags.StringVar(&sub.Key, "key", "", "the idempotency `KEY` (default: a new one)")
	flags.StringVar(&taskContext, "context", "", "a `JSON` object that the model sees beside the task")
	flags.BoolVar(&sub.ConfirmWrites, "confirm-writes", false, "let an agent start that can change things")
	flags.StringVar(&sub.Thread, "thread", "", "follow the runs of this `THREAD`, with their history; a new name begins one")
	flags.BoolVar(&sub.RequireIdle, "require-idle", false, "refuse to wait behind another run of the thread")
	flags.IntVar(&sub.Budget.ModelCalls, "max-model-calls", 0, "lower the agent's budget to `N` model calls")
	flags.IntVar(&sub.Budget.ToolCalls, "max-tool-calls", 0, "lower the agent's budget to `N` tool calls")
	flags.Int64Var(&sub.Budget.Tokens, "max-tokens", 0, "lower the agent's budget to `N` tokens, input and output together")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func checkRunFlags(cmd *cobra.Command, sub *api.Submission) error {
	if sub.RequireIdle && sub.Thread == "" {
		return errors.New("--require-idle needs --thread")
	}
	// The host would take a zero for no bound at all.
	for flag, n := range map[string]int64{
		"max-model-calls": int64(sub.Budget.ModelCalls), "max-tool-calls": int64(sub.Budget.ToolCalls), "max-tokens": sub.Budget.Tokens,
	} {
		if cmd.Flags().Changed(flag) && n < 1 {
			return fmt.Errorf("--%s must be at least 1; leave it out for the agent's own budget", flag)
		}
	}
	return notEmpty(cmd, "thread")
}

// readText returns a task or an answer: the argument, or standard input if that is "-".
func (l *link) readText(stdin io.Reader, what, arg string) (string, error) {
	if limit := int64(l.cfg.Limits.RequestBody); arg == "-" {
		text, err := io.ReadAll(io.LimitReader(asUTF8(stdin), limit+1))
		if err != nil {
			return "", err
		}
		if int64(len(text)) > limit {
			return "", fmt.Errorf("the %s is larger than a request may be (limits.request_body)", what)
		}
		arg = string(text)
	}
	// JSON encoding would quietly change such text. UTF-16 with no byte-order mark shows by its zeros.
	if !utf8.ValidString(arg) || strings.Contains(arg, "\x00") {
		return "", fmt.Errorf("the %s is not UTF-8 text; convert it first", what)
	}
	return arg, nil
}

// chooseAgentIn also lets --agent be left out for a thread that exists.
func (l *link) chooseAgentIn(ctx context.Context, thread, flag string) (string, error) {
	if flag == "" && thread != "" {
		var t api.Thread
		if err := l.call(ctx, get(threadPath(thread)), &t); api.CodeOf(err) != api.CodeThreadNotFound {
			return t.Agent, err
		}
	}
	return l.chooseAgent(ctx, flag)
}

// chooseAgent lets --agent be left out if the config, or the server at --url, has only one that is no fork.
func (l *link) chooseAgent(ctx context.Context, flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	names := slices.Sorted(maps.Keys(l.cfg.Agents))
	if l.remote != nil {
		var list api.AgentList
		if err := l.call(ctx, get("/v1/agents"), &list); err != nil {
			return "", err
		}
		names = nil
		for _, agent := range list.Agents {
			if len(agent.Lineage) == 0 {
				names = append(names, agent.Name)
			}
		}
	}
	switch {
	case len(names) == 0:
		return "", errors.New("the config has no agents; add one under [agents]")
	case len(names) > 1:
		return "", fmt.Errorf("choose an agent with --agent: %s", strings.Join(names, ", "))
	}
	return names[0], nil
}

func runTask(cmd *cobra.Command, s *settings, l *link, sub api.Submission) error {
	run, err := l.submit(cmd.Context(), sub)
	if err != nil {
		return err
	}
	c := newConversation(cmd, s, l)
	if run.Replayed {
		c.printer.note("replayed %s, which this key began", run.ID)
	}
	c.noteQueue(run)
	c.printer.print(run.Output)
	replayed := run.Replayed
	if run, err = c.attend(run); err != nil {
		return err
	}
	return c.end(run, struct {
		api.Run
		Replayed bool `json:"replayed"`
	}{run, replayed})
}

func (l *link) submit(ctx context.Context, sub api.Submission) (run api.Run, err error) {
	r := post("/v1/runs", sub)
	// Quoted, so that a key's own quotes and outer spaces arrive as they are.
	if strings.ContainsFunc(sub.Key, func(r rune) bool { return r < ' ' || r > '~' }) || sub.Key == "" {
		return run, errors.New("--key must be printable ASCII, and not empty")
	}
	r.header = http.Header{"Idempotency-Key": {strconv.Quote(sub.Key)}}
	err = persist(ctx, func() error {
		header, err := l.callOnce(ctx, r, &run)
		run.Replayed = header.Get("Idempotent-Replayed") == "true"
		return err
	})
	return run, err
}
