package main

import (
	"regexp"
	"testing"
)

func TestDeletingARun(t *testing.T) {
	t.Parallel()
	_, w := newUpstream(t)
	submit := []string{"run", "--key", "k", "--thread", "t", "--agent", "helper", "one"}
	w.run(submit...)
	id := regexp.MustCompile(`run_\w+`).FindString(w.run("runs", "list"))
	w.start("runs", "delete", id).exits(exitFailed, "delete the thread first")
	w.run("threads", "delete", "t")
	equal(t, "the output", w.run("runs", "delete", id), id+" is deleted\n")
	w.start(submit...).exits(exitFailed, "run_expired")
}
