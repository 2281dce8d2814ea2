package main

import (
	"fmt"
	"io"

	"github.com/holdfast/holdfast/host/api"
)

// A threadHistory is a thread and one page of its runs.
type threadHistory struct {
	api.Thread
	History api.RunPage `json:"history"`
}

func printThreads(out io.Writer, page api.ThreadPage) error {
	rows := []string{"THREAD\tNAME\tAGENT\tRUNS\tSTATE\tUPDATED\tTITLE"}
	for _, t := range page.Threads {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%s\t%s", t.ID, t.Name, t.Agent, t.Runs, threadState(&t, "busy"), localTime(t.UpdatedAt), brief(t.Title)))
	}
	return printTable(out, rows, page.NextCursor)
}

func printThread(out io.Writer, t api.Thread) error {
	title := ""
	if t.Title != "" {
		title = "title: " + oneLine(t.Title) + "\n"
	}
	_, err := fmt.Fprintf(out, "%s (%s): %s\n%s", t.ID, t.Name, threadState(&t, "busy with "+t.Current), title)
	return err
}

func printThreadHistory(out io.Writer, t threadHistory) error {
	if err := printThread(out, t.Thread); err != nil {
		return err
	}
	fmt.Fprintf(out, "agent %s, for %s, at %s, runs %d\n\n", t.Agent, brief(t.Subject), localTime(t.CreatedAt), t.Runs)
	return printRuns(out, t.History)
}

func threadState(t *api.Thread, busy string) string {
	state := "idle"
	if t.Current != "" {
		state = busy
	}
	if t.Queued > 0 {
		state += fmt.Sprintf(", %d queued", t.Queued)
	}
	switch {
	case t.Deleted:
		return "deleted"
	case t.Archived:
		return "archived, " + state
	}
	return state
}
