package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

// A conversation stays with a run for a user: it streams the run's text, and
// puts its questions to the terminal if there is one.
type conversation struct {
	ctx      context.Context
	settings *settings
	link     *link
	printer  answerPrinter
	// out gets the JSON, and notes the questions, which --json does not silence.
	out, notes io.Writer
	// keyboard is nil unless standard input is a terminal.
	keyboard *bufio.Reader
}

func newConversation(cmd *cobra.Command, s *settings, l *link) *conversation {
	c := &conversation{ctx: cmd.Context(), settings: s, link: l, out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
	c.printer = answerPrinter{out: c.out, notes: c.notes, terminal: isTerminal(c.out)}
	if s.json {
		c.printer.out, c.printer.notes = io.Discard, io.Discard
	}
	if isTerminal(cmd.InOrStdin()) {
		c.keyboard = bufio.NewReader(cmd.InOrStdin())
	}
	return c
}

// noteQueue explains a silence that may be long: the run ahead may itself be waiting for the user.
func (c *conversation) noteQueue(run api.Run) {
	var thread api.Thread
	var ahead api.Run
	if run.State != api.Queued || run.Thread == "" ||
		c.link.call(c.ctx, get(threadPath(run.Thread)), &thread) != nil || thread.Current == "" || thread.Current == run.ID ||
		c.link.call(c.ctx, get(runPath(thread.Current)), &ahead) != nil {
		return
	}
	c.printer.note("%s is queued behind %s, which is %s", run.ID, ahead.ID, ahead.State)
	if ahead.Question != nil {
		c.printer.note("to answer that one: %s", c.settings.answerCommand(&ahead))
	}
}

// attend shows what a run does after the given reading of it, and returns it once
// it has stopped, with no question that can be answered here.
func (c *conversation) attend(run api.Run) (_ api.Run, err error) {
	defer c.printer.endLine()
	for !run.State.Final() {
		if run, err = c.link.follow(c.ctx, run.ID, run.Events, c.printer.show); err != nil || run.Question == nil {
			return run, err
		}
		c.printer.endLine()
		fmt.Fprintf(c.notes, "holdfast: %s asks:\n%s", run.Question.Run, indent(run.Question.Text))
		text, ok := c.readAnswer()
		if !ok {
			fmt.Fprintf(c.notes, "holdfast: the run waits. To answer:\n  %s\n", c.settings.answerCommand(&run))
			return run, nil
		}
		// By its id, the answer cannot reach a question that came up while the user typed.
		err := c.link.call(c.ctx, post(runPath(run.ID)+"/resume", api.Answer{Question: run.Question.ID, Text: text}), &api.Run{})
		switch api.CodeOf(err) {
		case api.CodeWrongState, api.CodeAgentSealed:
			fmt.Fprintln(c.notes, "holdfast: that question was no longer open")
		case api.CodeTooLarge:
			fmt.Fprintln(c.notes, "holdfast:", printable(err.Error()))
		default:
			if err != nil {
				return run, err
			}
		}
	}
	return run, nil
}

// readAnswer reports false if there is no terminal, its input ends, or the user presses Ctrl-C.
func (c *conversation) readAnswer() (string, bool) {
	for c.keyboard != nil {
		fmt.Fprint(c.notes, "> ")
		switch line, err := readLine(c.ctx, c.keyboard); {
		case err != nil:
			fmt.Fprintln(c.notes)
			return "", false
		case !utf8.ValidString(line):
			fmt.Fprintln(c.notes, "holdfast: that is not UTF-8 text; set the terminal to UTF-8, and type it again")
		case line != "":
			return line, true
		}
	}
	return "", false
}

// end says how a run stands, or with --json prints data, and returns the command's error.
func (c *conversation) end(run api.Run, data any) error {
	if run.Truncated {
		c.printer.note("the model's length limit cut the answer short")
	}
	if run.Findings != nil && run.State.Final() {
		c.printer.note("findings %s; see `%s`", countFindings(run.Findings), c.settings.command("runs", "show", run.ID))
	}
	if c.settings.json {
		c.printer.err = printJSON(c.out, data)
	}
	if err := c.printer.err; err != nil {
		return exitError{exitFailed, fmt.Errorf("cannot print the answer, which `holdfast runs show %s` has: %w", run.ID, err)}
	}
	return outcome(run)
}

// outcome is nil for a run that succeeded, or waits for an answer.
func outcome(run api.Run) error {
	var err error
	switch run.State {
	case api.Succeeded, api.Waiting:
		return nil
	case api.Unknown:
		why := "a call was sent and no result came"
		if len(run.UnknownEffects) > 0 && run.UnknownEffects[0].Tool == api.RestoreEffect {
			why = "it was restored from a backup, and may have gone on since"
		} else if run.Remote != nil {
			why = "nobody can tell what became of its remote run (" + run.Remote.Note + ")"
		}
		err = fmt.Errorf("%s is unknown: %s. See `holdfast runs show %[1]s`, then `holdfast runs resolve`", run.ID, why)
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

// answerCommand is for a run that is waiting.
func (s *settings) answerCommand(run *api.Run) string {
	return s.command("runs", "resume", run.ID, "--question", run.Question.ID) + " --answer TEXT"
}
