package steps

import (
	"regexp"
	"strings"

	"github.com/cucumber/godog"
)

// needs are what must be known of a scenario before its server starts.
type needs struct {
	disk       bool // it cannot be judged without the simulated disk
	scan       bool // it sees more with one
	firstStart bool // its own steps make the first start
	replies    bool // it checks a reply while a disk error is in force, so none may be given up early
	beyondCore bool // its model calls are held to the contract of the further profiles
	agents     bool // its set-up has the additions of the profile "agents"
	vault      bool // and those of the profile "vault"
	retirement bool // and those of the profile "holdfast"
	clients    bool // its set-up has the additions of the profile "clients"
	cluster    bool // its own steps start copies of the server, on one store
	takeover   bool // it kills or freezes one of them
}

var (
	diskStep  = regexp.MustCompile(`^` + aimFault + `$|loses power and keeps ` + kept)
	errorStep = regexp.MustCompile(`from now on meets (one|lasting) `)
	crashStep = regexp.MustCompile(`^the server (` + crash + `)`)
	lossStep  = regexp.MustCompile(`(is|are) (killed|frozen)`)
)

func needsOf(scenario *godog.Scenario) (n needs) {
	for _, tag := range scenario.Tags {
		n.retirement = n.retirement || tag.Name == "@profile:holdfast"
		n.agents = n.agents || n.retirement || tag.Name == "@profile:agents" || tag.Name == "@claim:agents"
		n.vault = n.vault || n.retirement || tag.Name == "@profile:vault" || tag.Name == "@claim:vault"
		n.clients = n.clients || tag.Name == "@profile:clients"
		n.beyondCore = n.beyondCore || n.agents || n.clients || tag.Name == "@profile:threads" || tag.Name == "@claim:threads"
		n.cluster = n.cluster || tag.Name == "@profile:cluster"
	}
	inForce := false
	for _, step := range scenario.Steps {
		inForce = errorStep.MatchString(step.Text) || inForce && !crashStep.MatchString(step.Text)
		n.replies = n.replies || inForce && strings.HasPrefix(step.Text, "the reply ")
		n.disk = n.disk || diskStep.MatchString(step.Text)
		n.scan = n.scan || step.Text == scan
		n.firstStart = n.firstStart || strings.HasSuffix(step.Text, neverStarted)
		n.takeover = n.takeover || n.cluster && lossStep.MatchString(step.Text)
	}
	return n
}
