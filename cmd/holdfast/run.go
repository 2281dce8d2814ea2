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
and nothing runs twice. Stopping the command does not cancel the run.`,
		Args: arguments("TASK"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.withLink(false, func(l *link) (err error) {
				if sub.Task, err = readTask(cmd.InOrStdin(), args[0], int64(l.cfg.Limits.RequestBody)); err != nil {
					return err
				}
				if sub.Context = json.RawMessage(taskContext); taskContext != "" && !json.Valid(sub.Context) {
					return errors.New(`--context must be a JSON object, such as '{"customer": 7}'`)
				}
				if sub.Agent, err = l.chooseAgent(sub.Agent); err != nil {
					return err
				}
				if !cmd.Flags().Changed("key") {
					sub.Key = rand.Text()
				}
				err = runTask(cmd, l, sub, s.json)
				if cmd.Context().Err() != nil && err != nil {
					return exitError{exitFailed, fmt.Errorf("stopped, but the run is not cancelled; repeat the command with --key %q to join it", sub.Key)}
				}
				return err
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&sub.Agent, "agent", "", "the `AGENT` to run (default: the config's only one)")
	flags.StringVar(&sub.Key, "key", "", "the idempotency `KEY` (default: a new one)")
	flags.StringVar(&taskContext, "context", "", "a `JSON` object that the model sees beside the task")
	flags.BoolVar(&sub.ConfirmWrites, "confirm-writes", false, "let an agent start that can change things")
	s.addHostFlags(cmd)
	s.addJSONFlag(cmd)
	return cmd
}

func readTask(stdin io.Reader, arg string, limit int64) (string, error) {
	if arg == "-" {
		text, err := io.ReadAll(io.LimitReader(stdin, limit+1))
		if err != nil {
			return "", err
		}
		if int64(len(text)) > limit {
			return "", errors.New("the task is larger than a request may be (limits.request_body)")
		}
		arg = strings.TrimPrefix(string(text), "\ufeff")
	}
	// JSON encoding would quietly change such a task.
	if !utf8.ValidString(arg) {
		return "", errors.New("the task is not UTF-8 text; convert it first")
	}
	return arg, nil
}

// chooseAgent lets --agent be left out if the config has only one.
func (l *link) chooseAgent(flag string) (string, error) {
	names := slices.Sorted(maps.Keys(l.cfg.Agents))
	switch {
	case flag != "":
		return flag, nil
	case len(names) == 0:
		return "", errors.New("the config has no agents; add one under [agents]")
	case len(names) > 1:
		return "", fmt.Errorf("choose an agent with --agent: %s", strings.Join(names, ", "))
	}
	return names[0], nil
}

func runTask(cmd *cobra.Command, l *link, sub api.Submission, asJSON bool) error {
	ctx := cmd.Context()
	run, err := l.submit(ctx, sub)
	if err != nil {
		return err
	}
	replayed := run.Replayed
	if asJSON {
		if run, err = l.follow(ctx, run.ID, run.Events, func(api.Event) {}); err == nil {
			err = printJSON(cmd.OutOrStdout(), struct {
				api.Run
				Replayed bool `json:"replayed"`
			}{run, replayed})
		}
	} else {
		if replayed {
			fmt.Fprintf(cmd.ErrOrStderr(), "holdfast: replayed %s, which this key began\n", run.ID)
		}
		run, err = streamAnswer(cmd, l, run)
	}
	if err != nil {
		return err
	}
	return outcome(run)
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

// streamAnswer prints the output that a run has so far, and the rest as it comes.
func streamAnswer(cmd *cobra.Command, l *link, run api.Run) (api.Run, error) {
	p := answerPrinter{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr(), terminal: isTerminal(cmd.OutOrStdout())}
	p.print(run.Output)
	var err error
	if run.State.Active() {
		run, err = l.follow(cmd.Context(), run.ID, run.Events, p.show)
	}
	p.endLine()
	if run.Truncated {
		fmt.Fprintln(p.notes, "holdfast: the model's length limit cut the answer short")
	}
	if err == nil && p.err != nil {
		err = exitError{exitFailed, fmt.Errorf("cannot print the answer, which `holdfast runs show %s` has: %w", run.ID, p.err)}
	}
	return run, err
}

type answerPrinter struct {
	out, notes io.Writer
	terminal   bool
	// printed: the present model call has printed text. midLine: that ends without a line feed.
	printed, midLine bool
	// err is the first write to out that failed.
	err error
}

func (p *answerPrinter) show(e api.Event) {
	switch e.Type {
	case api.EventText:
		p.print(e.Text)
	case api.EventModelCalled:
		p.endLine()
		p.printed = false
	case api.EventTextVoided:
		if p.endLine(); p.printed {
			fmt.Fprintln(p.notes, "holdfast: that answer was cut off, and begins again")
		}
	case api.EventToolCalled:
		p.endLine()
		fmt.Fprintf(p.notes, "holdfast: calling %s\n", printable(e.Tool))
	}
}

func (p *answerPrinter) print(text string) {
	if text == "" {
		return
	}
	p.printed, p.midLine = true, !strings.HasSuffix(text, "\n")
	if p.terminal {
		text = printable(strings.ReplaceAll(text, "\r", ""))
	}
	p.write(text)
}

func (p *answerPrinter) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

func (p *answerPrinter) endLine() {
	if p.midLine {
		p.write("\n")
		p.midLine = false
	}
}

// outcome is nil only for a run that succeeded.
func outcome(run api.Run) error {
	var err error
	switch run.State {
	case api.Succeeded:
		return nil
	case api.Unknown:
		err = fmt.Errorf("%s is unknown: a tool call was sent and no result came. See `holdfast runs show %[1]s`, then `holdfast runs resolve`", run.ID)
	case api.Paused:
		err = fmt.Errorf("%s is paused (%s); `holdfast runs resume %[1]s` lets it go on", run.ID, run.Note)
	default:
		err = fmt.Errorf("%s is %s", run.ID, run.State)
		if run.Error != nil {
			err = fmt.Errorf("%s %s: %w", run.ID, run.State, run.Error)
		}
	}
	return exitError{exitFailed, err}
}
