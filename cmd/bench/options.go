package main

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

type options struct {
	rows                        []row
	only                        *regexp.Regexp
	holdfast, restate, postgres string
	out, ledgers                string
	repeats                     int
	duration                    time.Duration
	streams, finished, steps    int
}

func parseOptions(args []string) (o options, err error) {
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rows := flags.String("rows", strings.Join(names, ","), "what to measure")
	only := flags.String("only", "", "measure only the subjects whose names match this `REGEXP`, in any case")
	flags.StringVar(&o.holdfast, "holdfast", "", "the `FILE` to measure (default: build this checkout)")
	flags.StringVar(&o.restate, "restate", "restate-server", "Restate's server, an executable `FILE`")
	flags.StringVar(&o.postgres, "postgres", findPostgres(), "the `DIR` with PostgreSQL's initdb and postgres")
	flags.StringVar(&o.out, "out", "out", "the `DIR` for results.json, results.md and performance.svg")
	flags.StringVar(&o.ledgers, "ledgers", "", "scale: a `DIR` in which to keep the filled ledgers for next time")
	flags.IntVar(&o.repeats, "repeats", 5, "how often each timing is taken")
	flags.DurationVar(&o.duration, "duration", 3*time.Second, "the length of a timing of runs/s; other phases take a half or a third")
	flags.IntVar(&o.streams, "streams", 10_000, "streams: the runs that stream at once")
	flags.IntVar(&o.finished, "finished", 1_000_000, "scale: the runs in the large ledger; the small one has a tenth")
	flags.IntVar(&o.steps, "steps", 1000, "steps: the tool calls of the long run; the short one has a tenth")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for name := range strings.SplitSeq(*rows, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			return o, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
		}
		o.rows = append(o.rows, allRows()[i])
	}
	if o.only, err = regexp.Compile("(?i)" + *only); err != nil {
		return o, fmt.Errorf("-only: %w", err)
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; see -help", flags.Arg(0))
	case o.repeats < 1 || o.streams < 1 || o.duration < time.Millisecond:
		return o, errors.New("-repeats and -streams must be at least 1, and -duration at least 1ms")
	case o.finished < 10 || o.steps < 10:
		return o, errors.New("-finished and -steps must be at least 10, since each is compared with a tenth of itself")
	}
	return o, nil
}
