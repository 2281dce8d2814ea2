package a2a

import (
	"cmp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

const defaultPage, maxPage = 50, 100

// A filter is what a list asks for. The host applies only part of it.
type filter struct {
	state string
	// since is in Unix seconds, since a run's times have no fractions.
	since     int64
	size      int
	artifacts bool
}

func (f *filter) list(read *member.Reader, params gjson.Result) *abi.Command {
	f.state, f.size, f.artifacts = read.Text(params, "status"), cmp.Or(read.Count(params, "pageSize"), defaultPage), read.Flag(params, "includeArtifacts")
	read.Need(f.size <= maxPage, `"pageSize" must be from 1 to `+strconv.Itoa(maxPage))
	read.Count(params, "historyLength")
	if text := read.Text(params, "statusTimestampAfter"); text != "" {
		since, err := time.Parse(time.RFC3339, text)
		read.Need(err == nil, `"statusTimestampAfter" must be a time such as "2026-01-02T03:04:05Z"`)
		f.since = since.Unix()
	}

	c := &abi.Command{Kind: abi.CommandList, Thread: read.Text(params, "contextId"), Limit: f.size, Cursor: read.Text(params, "pageToken")}
	switch f.state {
	case "", "TASK_STATE_UNSPECIFIED":
		f.state = ""
	case working, "TASK_STATE_REJECTED", "TASK_STATE_AUTH_REQUIRED":
	default:
		for _, s := range states {
			if s.task == f.state {
				c.State = s.run
			}
		}
		read.Need(c.State != "", `"status" must be a task's state, such as "`+working+`"`)
	}
	return c
}

// page gives its own length as the total, since the host counts nothing that it does not return.
func (f *filter) page(e *abi.Encode) string {
	var tasks []string
	for i := range e.Runs {
		run := &e.Runs[i]
		updated, err := time.Parse(time.RFC3339, run.UpdatedAt)
		if (f.state == "" || f.state == stateOf(run)) && (err != nil || updated.Unix() >= f.since) {
			tasks = append(tasks, member.Fill(task(run, f.artifacts), run.Output))
		}
	}
	return `{"tasks":` + member.Array(tasks) + `,"nextPageToken":` + member.Quote(e.Cursor) +
		`,"pageSize":` + strconv.Itoa(f.size) + `,"totalSize":` + strconv.Itoa(len(tasks)) + `}`
}
