package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestManyCommandsShareADataDirectory(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	const tasks = 4
	var runs, readers []*process
	for i := range 2 * tasks {
		task := fmt.Sprint("task-", i%tasks)
		runs = append(runs, w.start("run", "--key", task, task))
		if i < 2 {
			readers = append(readers, w.start("runs", "list"), w.start("doctor"))
		}
	}
	for i, p := range runs {
		mentions(t, p.exits(0, ""), fmt.Sprint("task-", i%tasks, "\n"))
	}
	for _, p := range readers {
		p.exits(0, "")
	}
	equal(t, "runs", len(decode[api.RunPage](t, w.run("runs", "list", "--json")).Runs), tasks)
}

func TestAnotherCommandTakesOver(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*process){
		"after a kill": (*process).kill,
		"after an exit": func(p *process) {
			p.terminate().exits(exitFailed, `not cancelled; repeat the command with --key "first"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, w := newUpstream(t)
			first := w.start("run", "--agent", "helper", "--key", "first", "slow")
			first.prints(&first.stdout, firstHalf)
			second := w.start("run", "--agent", "helper", "slow")
			second.prints(&second.stdout, firstHalf)

			stop(first)
			awaitCalls(t, &u.modelCalls, 4) // the second has taken up both runs
			rejoined := w.start("run", "--agent", "helper", "--key", "first", "slow")
			rejoined.prints(&rejoined.stderr, "replayed")
			u.release()
			// It may have to take over in turn, and so to begin once more.
			for _, p := range []*process{second, rejoined} {
				if out := p.exits(0, ""); strings.ReplaceAll(out, firstHalf, "") != wholeAnswer[len(firstHalf):]+"\n" {
					t.Errorf("the answer is %q", out)
				}
			}
			equal(t, "runs", len(decode[api.RunPage](t, w.run("runs", "list", "--json")).Runs), 2)
		})
	}
}

func TestAPagerDoesNotHoldTheDataDirectory(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	long := w.command("run", "--json", "-")
	long.cmd.Stdin = strings.NewReader(strings.Repeat("more than a pipe holds\n", 20_000))
	id := decode[api.Run](t, long.start().exits(0, "")).ID

	for _, args := range [][]string{{"runs", "show", id}, {"runs", "list", "--json"}} {
		pager, out, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer pager.Close()
		p := w.command(args...)
		p.cmd.Stdout = out
		p.start()
		out.Close()
		if _, err := io.ReadFull(pager, make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		equal(t, "the answer", w.run("run", "hello"), "hello\n")
	}
}
