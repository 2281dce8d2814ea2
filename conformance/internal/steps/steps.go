// Package steps gives the sentences of the feature files their meaning.
package steps

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/cucumber/godog"
)

// The parts that step forms share.
const (
	caller = `the (client|colleague|operator|admin|outsider|stranger|anonymous caller)`
	quoted = `"([^"]*)"`
	party  = `(the model|(?:tool|hook) "[^"]*")`
	kept   = `(?:only what was synced|everything|a random part|a torn write)`
	crash  = `is killed|loses power and keeps ` + kept
	ofTask = `(?: for ` + quoted + `)?`
	terms  = `( in thread "[^"]*"(?: if it is idle)?| with a budget of \d+ (?:model calls?|tool calls?|tokens))?`
	bound  = `agent ` + quoted + `(?: under policy ` + quoted + `)?`

	secret    = `secret ` + quoted + `(?: of ` + quoted + `)?`
	ifVersion = `(?: if its version is (\d+))?`

	aimFault = `the first (sync|write|directory sync) from now on meets (?:(a kill|a power cut that keeps ` + kept + `)|(one|lasting) (EIO|ENOSPC))`
	scan     = `no secret is left behind`

	// lead may come before any form. It captures nothing, so that it changes no handler: see [World.led].
	lead  = `(?:within the takeover time, )?(?:on copy \d, |on every copy, |across the copies, )?`
	later = ` once the next request is under way`
)

// A form is one kind of sentence.
type form struct {
	pattern string
	handler any
}

func (f form) sentence() string { return "^" + lead + f.pattern + "$" }

// forms returns the whole vocabulary, bound to the world.
func (w *World) forms() []form {
	return []form{
		// The upstream.
		{`the model answers task ` + quoted + ` with:`, w.scriptModel},
		{`(?:tool|hook) ` + quoted + ` answers with:`, w.scriptTool},
		{party + ` is holding call (\d+)`, w.holding},
		{`held calls are released(` + later + `)?`, w.release},
		{party + ` has received (at most )?(\d+) calls?` + ofTask + `(?: under (\d+) keys?)?`, w.received},
		{`the last call to ` + party + ofTask + ` (contains|lacks) ` + quoted, w.lastCallSays},
		{`the conversation for ` + quoted + ` is:`, w.conversationIs},
		{`the tools for ` + quoted + ` include ` + quoted + `(?: but not ` + quoted + `)?`, w.offered},
		{`the model has (the same|different) instructions for ` + quoted + ` and ` + quoted, w.compareInstructions},

		// The process.
		{`the server (` + crash + `|is stopped with SIGTERM|is started|is killed and started again|` + neverStarted + `)`, w.server},
		{`the server refuses to start, and says ` + quoted, w.refusesToStart},
		{`the set-up changes so that agent ` + quoted + ` (is gone|is as it was|is not sealable|has other instructions)`, w.changeSetup},
		{`the set-up changes so that tool ` + quoted + ` (is gone|needs a region)`, w.changeTool},
		{`the set-up changes so that retirement has a delay of (\w+) and expires after (\w+)`, w.changeRetirement},
		{`the set-up changes so that a call waits (\d+) s`, w.changeWait},
		{`the set-up changes so that ` + caller + ` is in the tenant ` + quoted, w.moveSubject},

		// Copies.
		{`cop(?:y|ies) (\d(?:(?:,| and) \d)*) (?:is|are) (started|killed|stopped with SIGTERM|frozen|thawed)(` + later + `)?`, w.changeCopies},
		{`copy (\d) serves again`, w.servesAgain},

		// The disk.
		{aimFault, w.arm},
		{`the work goes on until the fault strikes`, w.strike},
		{`the same holds for every later one`, w.sweepOn},
		{`the files? ` + quoted + ` (?:is|are) (backed up|put back|deleted|cut in half|written twice over|given a line of rubbish)`, w.changeFiles},

		// Requests.
		{caller + ` has started run ` + quoted + ` of task ` + quoted + ` on agent ` + quoted + terms, w.hasStarted},
		{caller + ` submits task ` + quoted + ` to agent ` + quoted + ` under key ` + quoted + terms + `(?: (\d+) times at once)?(?:, (.+))?`, w.submits},
		{caller + ` (cancels|has cancelled|pauses|has paused|resumes|has resumed) run ` + quoted, w.commands},
		{caller + ` (seals|has sealed) agent ` + quoted + `(?: because ` + quoted + `)?`, w.seals},
		{caller + ` (forks|has forked) agent ` + quoted + ` as ` + quoted + `(?: with thread ` + quoted + `)?`, w.forks},
		{caller + ` (answers|has answered) question ` + quoted + ` with ` + quoted, w.answers},
		{caller + ` (begins|has begun) thread ` + quoted + ` on agent ` + quoted, w.begins},
		{`run ` + quoted + ` is seen through, with each question answered and each unknown call resolved`, w.seeThrough},
		{caller + ` sends (GET|POST|DELETE) (/.*)`, w.sendsLine},
		{caller + ` sends:`, w.sendsText},
		{`(\d+) clients submit, cancel and seal at random while the server (` + crash + `), (\d+) times over`, w.crowdActs},

		// Replies.
		{`the reply is (\d+(?: or \d+)*)(?: ` + quoted + `)?`, w.replyIs},
		{`the reply has:`, w.replyHas},
		{`the reply (contains|lacks) ` + quoted, w.replySays},
		{`the repl(?:y|ies) (admits?|replays?|names?) run ` + quoted, w.repliesName},
		{`(all|\d+) of the replies (?:is|are) (\d+(?: or \d+)*)`, w.repliesAre},

		// State.
		{`run ` + quoted + ` (becomes|is still) (\w+(?: or \w+)*)(?: with output ` + quoted + `)?`, w.runBecomes},
		{`run ` + quoted + ` has:`, w.runHas},
		{`run ` + quoted + ` asks question ` + quoted, w.asks},
		{`run ` + quoted + ` has delegated run ` + quoted + ` to ` + quoted, w.hasDelegated},
		{`run ` + quoted + ` has counted every call`, w.countedEveryCall},
		{`run ` + quoted + ` has these findings:`, w.hasFindings},
		{`run ` + quoted + ` accounts for (\d+) (accepted|refused) findings?(?:, and lists at most (\d+))?`, w.accountsFor},
		{caller + ` sees (\d+) (?:(\w+) )?runs?`, w.seesRuns},
		{caller + ` sees agent ` + quoted + ` as (active|sealed)`, w.seesAgent},
		{`run ` + quoted + ` is deleted as soon as it may be`, w.deleteWhenFree},
		{`no answer has been taken back`, w.nothingTakenBack},
		{scan, w.noSecretIsLeft},
		{`the store holds ` + quoted + ` at most (\d+) times`, w.storedAtMost},

		// Events.
		{`the events of run ` + quoted + ` are read (as pages|as a stream)( from where the last read ended)?`, w.readEvents},
		{`the events read are the whole history of run ` + quoted, w.eventsAreWhole},
		{`the events of run ` + quoted + ` (show some text|spell its output)`, w.eventsSay},
		{`the events of run ` + quoted + ` show a result of tool ` + quoted, w.eventsShowResult},

		// The vault.
		{caller + ` (sets|has set) ` + secret + ` to ` + quoted + ifVersion, w.setsSecret},
		{caller + ` (deletes|has deleted) ` + secret + ifVersion, w.deletesSecret},
		{caller + ` (rotates|has rotated) the (tenant's|root) key under id ` + quoted, w.rotates},
		{caller + ` (shreds|has shredded) the vault of ` + quoted + `(?: because ` + quoted + `)?`, w.shreds},
		{`the reply is a (new|replayed) receipt`, w.replyIsReceipt},
		{`the tenant's first rotation, ` + quoted + `, has finished or begins afresh`, w.firstRotationIsWhole},
		{`the calls to ` + party + ofTask + ` had the credentials ` + quoted, w.credentialsAre},

		// MCP.
		{caller + ` calls (\w+) of ` + bound + ` with (\{.*\})(?: under key ` + quoted + `)?(?: and the header key ` + quoted + `)?` +
			`(?:, and (hangs up|the server is killed) when the model holds its call)?`, w.callsTool},
		{`the call returns run ` + quoted + `(?: as (\w+))?`, w.callReturns},
		{`the call is refused with ` + quoted, w.callIsRefused},
		{caller + ` recovers (?:nothing|` + quoted + `) from ` + bound, w.recovers},
		{caller + ` is offered ` + quoted + ` by ` + bound, w.isOffered},
		{`agent ` + quoted + ` has policy ` + quoted, w.hasPolicy},
	}
}

// Register binds the world's steps to a scenario. Call it before adding the
// hook that opens the world.
func (w *World) Register(sc *godog.ScenarioContext) {
	var text string
	sc.Before(func(ctx context.Context, scenario *godog.Scenario) (context.Context, error) {
		w.needs = needsOf(scenario)
		return ctx, nil
	})
	sc.StepContext().Before(func(ctx context.Context, step *godog.Step) (context.Context, error) {
		text = step.Text
		return ctx, nil
	})
	for _, f := range w.forms() {
		sc.Step(f.sentence(), intercept(f.handler, func(ctx context.Context, play func(context.Context) error) error {
			err := w.led(ctx, text, play)
			w.sweep.played = append(w.sweep.played, played{text, play})
			return blame(err)
		}))
	}
}

// intercept returns a step handler that gives around the call to make.
func intercept(handler any, around func(context.Context, func(context.Context) error) error) any {
	h, contextType := reflect.ValueOf(handler), reflect.TypeFor[context.Context]()
	in := slices.Collect(h.Type().Ins())
	takesContext := len(in) > 0 && in[0] == contextType
	if !takesContext {
		in = slices.Insert(in, 0, contextType)
	}
	return reflect.MakeFunc(reflect.FuncOf(in, []reflect.Type{h.Type().Out(0)}, false), func(args []reflect.Value) []reflect.Value {
		ctx, _ := reflect.TypeAssert[context.Context](args[0])
		err := around(ctx, func(ctx context.Context) error {
			args := slices.Clone(args[1:])
			if takesContext {
				args = slices.Insert(args, 0, reflect.ValueOf(ctx))
			}
			if err, _ := reflect.TypeAssert[error](h.Call(args)[0]); !errors.Is(err, errUnanswered) {
				return err
			}
			return nil
		})
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}).Interface()
}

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
