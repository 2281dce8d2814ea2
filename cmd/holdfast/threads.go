package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/host/api"
)

func newThreadsCommand(s *settings) *cobra.Command {
	action := func(verb string) func(string) request {
		return func(path string) request { return post(path+"/"+verb, nil) }
	}
	cmd := s.newHostGroup("threads", "Begin, inspect and steer threads",
		newThreadNewCommand(s),
		newThreadListCommand(s),
		newThreadShowCommand(s),
		newInterruptCommand(s),
		newRenameCommand(s),
		newThreadCommand(s, "stop", "Cancel all of a thread's unfinished runs", action("stop")),
		newThreadCommand(s, "clear-queue", "Cancel the runs that wait behind the current one", action("clear-queue")),
		newThreadCommand(s, "archive", "Close a thread to new runs, and leave it out of the list", action("archive")),
		newThreadCommand(s, "unarchive", "Open an archived thread again", action("unarchive")),
		newThreadCommand(s, "delete", "Stop a thread and remove it for good; its runs can then be deleted", func(path string) request {
			return request{method: http.MethodDelete, path: path}
		}),
	)
	cmd.Long = `A thread is runs of one agent, in order, that share a history. "holdfast run --thread"
adds to one. THREAD is a thread's id, or the name that you gave it.`
	return cmd
}

func newThreadCommand(s *settings, verb, short string, requestFor func(path string) request) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " THREAD",
		Short: short,
		Args:  arguments("THREAD"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, requestFor(threadPath(args[0])), printThread)
		},
	}
}

func newThreadNewCommand(s *settings) *cobra.Command {
	var body api.NewThread
	cmd := &cobra.Command{
		Use:   "new [NAME]",
		Short: "Begin a thread, and print its id",
		Args:  optionalArgument("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Named here, the thread is made once even if the request is sent again.
			if body.Name = strings.ToLower(rand.Text()[:16]); len(args) > 0 {
				body.Name = args[0]
			}
			return reportFrom(cmd, s, func(l *link) (t api.Thread, err error) {
				if body.Agent, err = l.chooseAgent(cmd.Context(), body.Agent); err == nil {
					err = l.call(cmd.Context(), post("/v1/threads", body), &t)
				}
				return t, err
			}, func(out io.Writer, t api.Thread) error {
				_, err := fmt.Fprintln(out, t.ID)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&body.Agent, "agent", "", "the thread's `AGENT` (default: the host's only one)")
	cmd.Flags().StringVar(&body.Title, "title", "", "a `TITLE` to show in lists")
	return cmd
}

func newThreadListCommand(s *settings) *cobra.Command {
	var agent string
	var archived bool
	var page paging
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List threads, newest first",
		Args:  arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return report(cmd, s, page.request("/v1/threads", url.Values{"agent": {agent}, "archived": {strconv.FormatBool(archived)}}), printThreads)
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this `AGENT`'s threads")
	cmd.Flags().BoolVar(&archived, "archived", false, "list the archived threads in place of the others")
	page.addFlags(cmd, "threads")
	return cmd
}

func newThreadShowCommand(s *settings) *cobra.Command {
	var page paging
	cmd := &cobra.Command{
		Use:   "show THREAD",
		Short: "Print a thread and its runs, newest first",
		Args:  arguments("THREAD"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return reportFrom(cmd, s, func(l *link) (t threadHistory, err error) {
				if err = l.call(cmd.Context(), get(threadPath(args[0])), &t.Thread); err == nil {
					err = l.call(cmd.Context(), page.request("/v1/runs", url.Values{"thread": {t.ID}}), &t.History)
				}
				return t, err
			}, printThreadHistory)
		},
	}
	page.addFlags(cmd, "runs")
	return cmd
}

func newInterruptCommand(s *settings) *cobra.Command {
	var body struct {
		Run string `json:"run"`
	}
	cmd := &cobra.Command{
		Use:   "interrupt THREAD",
		Short: "Cancel a thread's current run, so that the next goes on",
		Args:  arguments("THREAD"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := notEmpty(cmd, "run"); err != nil {
				return err
			}
			return reportFrom(cmd, s, func(l *link) (after api.Thread, err error) {
				// The host takes a second request that names no run for a repeat of the first.
				if body.Run == "" {
					var before api.Thread
					if err := l.call(cmd.Context(), get(threadPath(args[0])), &before); err != nil || before.Current == "" {
						return before, err
					}
					body.Run = before.Current
				}
				err = l.call(cmd.Context(), post(threadPath(args[0])+"/interrupt", body), &after)
				return after, err
			}, printThread)
		},
	}
	cmd.Flags().StringVar(&body.Run, "run", "", "cancel this `RUN` of the thread, which makes the command safe to repeat")
	return cmd
}

func newRenameCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "rename THREAD TITLE",
		Short: "Set a thread's title, or remove it with an empty one; its name stays",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && args[0] != "" {
				return nil
			}
			return arguments("THREAD", "TITLE")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return report(cmd, s, post(threadPath(args[0])+"/rename", struct {
				Title string `json:"title"`
			}{args[1]}), printThread)
		},
	}
}
