package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/steps"
)

// ErrOptions is in the chain of an error about [Options].
var ErrOptions = errors.New("cannot run the suite")

// Options say what to test and how. Only Command is required.
type Options struct {
	// Command runs the server in the foreground. It is started many times,
	// several at once, with the set-up in its environment.
	Command []string
	// Prepare, if set, is called before each start, from several goroutines. It
	// may turn the set-up into the server's own config in dir, which is outside
	// the data directory. What it returns is added to Command.
	Prepare func(s Setup, dir string) (args []string, err error)
	// Product names the server in the report. The default is the command.
	Product string

	// Profiles are some of [Profiles]. The default is all of them.
	Profiles []string
	// Claims are the optional features, of [Claims], that the server has.
	Claims []string
	// Filter is a regular expression that picks scenarios by name or by
	// requirement. With one, the verdict is partial at best.
	Filter string

	// Seed decides the tokens and secrets. Zero picks one.
	Seed uint64
	// Parallel is how many scenarios run at once, 4 by default.
	Parallel int
	// Patience bounds each wait for the server, 30 s by default. A start gets four times as long.
	Patience time.Duration
	// Progress, if set, is called as each scenario finishes, one call at a time.
	Progress func(s Scenario, done, total int)
}

// Profiles returns the names of the profiles, one for each promise.
func Profiles() []string { return []string{"admission", "recovery", "seal", "redaction"} }

// Claims returns the names of the optional features.
func Claims() []string {
	return []string{
		"argument-checks", steps.ClaimEvents, "forks", "keyed-tools", "resolve", "retries", "shape-masking", "write-confirmation",
	}
}

// complete checks the options and fills in their defaults.
func (o Options) complete() (_ Options, err error) {
	switch {
	case len(o.Command) == 0:
		return o, fmt.Errorf("%w: there is no command to test", ErrOptions)
	case o.Parallel < 0 || o.Patience < 0:
		return o, fmt.Errorf("%w: neither parallel (%d) nor patience (%s) can be negative", ErrOptions, o.Parallel, o.Patience)
	case len(o.Profiles) == 0:
		o.Profiles = Profiles()
	}
	if o.Profiles, err = subset("profile", o.Profiles, Profiles()); err != nil {
		return o, err
	}
	if o.Claims, err = subset("claim", o.Claims, Claims()); err != nil {
		return o, err
	}
	o.Product = cmp.Or(o.Product, strings.Join(o.Command, " "))
	o.Seed = cmp.Or(o.Seed, 1+rand.Uint64N(math.MaxInt32)) // short enough to type, and exact in any JSON reader
	o.Parallel = cmp.Or(o.Parallel, 4)
	o.Patience = cmp.Or(o.Patience, 30*time.Second)
	return o, nil
}

// subset returns the chosen names once each, in the order of known.
func subset(what string, chosen, known []string) ([]string, error) {
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: there is no %s %q; choose from %s", ErrOptions, what, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(known, func(name string) bool { return !slices.Contains(chosen, name) }), nil
}

// choose returns the scenarios asked for. Those that need a feature which is
// not claimed already have their status.
func (o Options) choose(all []Scenario) (chosen []Scenario, err error) {
	filter, err := regexp.Compile(o.Filter)
	if err != nil {
		return nil, fmt.Errorf("%w: the filter: %w", ErrOptions, err)
	}
	for _, profile := range o.Profiles {
		for _, s := range all {
			if s.Profile != profile || !filter.MatchString(s.Name) && !slices.ContainsFunc(s.Requirements, filter.MatchString) {
				continue
			}
			if i := slices.IndexFunc(s.Needs, func(need string) bool { return !slices.Contains(o.Claims, need) }); i >= 0 {
				s.Status, s.Message = NotClaimed, "needs the claim "+s.Needs[i]
			}
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%w: no scenario of %s matches %q", ErrOptions, strings.Join(o.Profiles, ", "), o.Filter)
	}
	return chosen, nil
}

func (o Options) command(s Setup, dir string) ([]string, error) {
	if o.Prepare == nil {
		return o.Command, nil
	}
	args, err := o.Prepare(s, dir)
	return slices.Concat(o.Command, args), err
}
