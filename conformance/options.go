package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/conformance/internal/target"
	"github.com/holdfast/holdfast/conformance/setup"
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
	Prepare func(s setup.Setup, dir string) (args []string, err error)
	// Product names the server in the report. The default is the command.
	Product string

	// Profiles are the profiles to check. The default is the core, [CoreProfiles].
	// A server may also take "agents", "threads", "clients", "vault", "retention" and "cluster".
	// "holdfast" is for Holdfast alone.
	Profiles []string
	// Claims are the optional features, of [Claims], that the server has.
	Claims []string
	// Filter is a regular expression that picks scenarios by name or by
	// requirement. With one, the verdict is partial at best.
	Filter string
	// KnownFailures is the path of a file that lists the scenarios which are
	// expected to fail, one a line: the name, then #, then the reason.
	KnownFailures string
	// NoDisk switches the simulated disk off. Its scenarios are then inconclusive.
	NoDisk bool
	// NoRestarts is for a server that keeps its state in memory. The scenarios
	// that would start it again, or that need the disk, are inconclusive.
	NoRestarts bool

	// Listen is the host that the server must listen on, and Advertise the one
	// at which it reaches the kit's model and tools. Both are 127.0.0.1 by
	// default. The kit itself always calls the server at 127.0.0.1.
	Listen, Advertise string
	// KillCommand is a shell command that sends $CONFORM_SIGNAL to a server
	// which is outside Command's process group, as one in a container is.
	KillCommand string
	// ResetCommand is a shell command that removes what the server stores
	// outside its data directory. With one, there is no simulated disk.
	ResetCommand string
	// DumpCommand is a shell command that prints the store for the leak scan,
	// which cannot read one that is outside, compressed or encrypted.
	DumpCommand string

	// Takeover is how long the server's copies may take to go on with the runs of
	// one that is killed or frozen, in the profile "cluster". It is 15 s by default.
	Takeover time.Duration
	// NewStore can stand in for ResetCommand in the profile "cluster". It is called
	// once a scenario, from several goroutines, to make empty storage under a new
	// name. Each copy gets env, and remove is called when all are gone.
	NewStore func(ctx context.Context, name string) (env []string, remove func() error, err error)

	// Seed decides the tokens and secrets. Zero picks one.
	Seed uint64
	// Parallel is how many scenarios run at once, 4 by default, or 1 with a ResetCommand.
	Parallel int
	// Patience bounds each wait for the server, 30 s by default. A start gets four times as long.
	Patience time.Duration
	// Progress, if set, is called as each scenario finishes, one call at a time.
	Progress func(s Scenario, done, total int)
	// Repeat, if set, returns the command line that runs the suite as now, but
	// with the given Seed and Filter. Without it, the report names the two fields.
	Repeat func(seed uint64, filter string) []string
}

// complete checks the options and fills in their defaults.
func (o Options) complete() (_ Options, err error) {
	switch {
	case len(o.Command) == 0:
		return o, fmt.Errorf("%w: there is no command to test", ErrOptions)
	case o.Parallel < 0 || o.Patience < 0:
		return o, fmt.Errorf("%w: neither parallel (%d) nor patience (%s) can be negative", ErrOptions, o.Parallel, o.Patience)
	case o.Takeover < 0:
		return o, fmt.Errorf("%w: the takeover time (%s) cannot be negative", ErrOptions, o.Takeover)
	case len(o.Profiles) == 0:
		o.Profiles = CoreProfiles()
	}
	if err := cmp.Or(checkHost("listen on", o.Listen), checkHost("advertise", o.Advertise)); err != nil {
		return o, err
	}
	if o.Profiles, err = subset("profile", o.Profiles, allProfiles()); err != nil {
		return o, err
	}
	if slices.Contains(o.Profiles, profileCluster) {
		if o.ResetCommand == "" && o.NewStore == nil {
			return o, fmt.Errorf("%w: in the profile cluster the copies share storage outside their data directories; give --reset-command to empty it", ErrOptions)
		}
		// To ask for a profile is to claim it.
		asked := slices.DeleteFunc(Claims(), func(claim string) bool { return !slices.Contains(o.Profiles, claim) })
		o.Claims = slices.Concat(o.Claims, asked)
	}
	if o.Claims, err = subset("claim", o.Claims, Claims()); err != nil {
		return o, err
	}
	o.Product = cmp.Or(o.Product, strings.Join(o.Command, " "))
	o.Seed = cmp.Or(o.Seed, 1+rand.Uint64N(math.MaxInt32)) // short enough to type, and exact in any JSON reader
	if o.ResetCommand != "" {
		o.Parallel = cmp.Or(o.Parallel, 1) // the servers may have one database between them
	}
	o.Parallel = cmp.Or(o.Parallel, 4)
	o.Patience = cmp.Or(o.Patience, 30*time.Second)
	o.Takeover = cmp.Or(o.Takeover, 15*time.Second)
	return o, nil
}

func checkHost(use, host string) error {
	if _, err := netip.ParseAddr(host); err != nil && !regexp.MustCompile(`^[\w.-]*$`).MatchString(host) {
		return fmt.Errorf("%w: cannot %s %q; give a host name or an IP address alone, since the kit picks the ports", ErrOptions, use, host)
	}
	return nil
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

func (o Options) command(s setup.Setup, dir string) ([]string, error) {
	if o.Prepare == nil {
		return o.Command, nil
	}
	args, err := o.Prepare(s, dir)
	return slices.Concat(o.Command, args), err
}

func (o Options) target() target.Options {
	return target.Options{
		ListenHost: o.Listen, Kill: o.KillCommand, Reset: o.ResetCommand, Dump: o.DumpCommand,
		NoDisk: o.NoDisk, NoRestarts: o.NoRestarts,
	}
}
