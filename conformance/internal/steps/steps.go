// Package steps gives the sentences of the feature files their meaning.
package steps

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/cucumber/godog"

	"github.com/holdfast/holdfast/conformance/internal/report"
)

// The parts that step forms share.
const (
	caller = `the (client|colleague|operator|outsider|stranger|anonymous caller)`
	quoted = `"([^"]*)"`
	party  = `(the model|tool "[^"]*")`
)

// A form is one kind of sentence.
type form struct {
	pattern string
	handler any
}

// forms returns the whole vocabulary, bound to the world.
func (w *World) forms() []form {
	return []form{
		// The upstream.
		{`the model answers task ` + quoted + ` with:`, w.scriptModel},
		{`tool ` + quoted + ` answers with:`, w.scriptTool},
		{party + ` is holding call (\d+)`, w.holding},
		{`held calls are released`, w.release},
		{party + ` has received (at most )?(\d+) calls?(?: for ` + quoted + `)?(?: under (\d+) keys?)?`, w.received},
		{`the last call to ` + party + ` contains ` + quoted, w.lastCallContains},

		// The process.
		{`the server is (killed|stopped with SIGTERM|started|killed and started again)`, w.serverIs},
		{`the set-up changes so that agent ` + quoted + ` (is gone|is as it was|is not sealable|has other instructions)`, w.changeSetup},

		// Requests.
		{caller + ` has started run ` + quoted + ` of task ` + quoted + ` on agent ` + quoted, w.hasStarted},
		{caller + ` submits task ` + quoted + ` to agent ` + quoted + ` under key ` + quoted + `(?: (\d+) times at once)?(?:, (.+))?`, w.submits},
		{caller + ` (cancels|has cancelled) run ` + quoted, w.cancels},
		{caller + ` (seals|has sealed) agent ` + quoted + `(?: because ` + quoted + `)?`, w.seals},
		{caller + ` (forks|has forked) agent ` + quoted + ` as ` + quoted, w.forks},
		{caller + ` sends (GET|POST) (/.*)`, w.sendsLine},
		{caller + ` sends:`, w.sendsText},

		// Replies.
		{`the reply is (\d+(?: or \d+)*)(?: ` + quoted + `)?`, w.replyIs},
		{`the reply has:`, w.replyHas},
		{`the repl(?:y|ies) (admits?|replays?|names?) run ` + quoted, w.repliesName},
		{`(all|\d+) of the replies (?:is|are) (\d+(?: or \d+)*)`, w.repliesAre},

		// State.
		{`run ` + quoted + ` (?:becomes|is still) (\w+(?: or \w+)*)(?: with output ` + quoted + `)?`, w.runBecomes},
		{`run ` + quoted + ` has:`, w.runHas},
		{caller + ` sees (\d+) (?:(\w+) )?runs?`, w.seesRuns},
		{caller + ` sees agent ` + quoted + ` as (active|sealed)`, w.seesAgent},
		{`no secret is left behind`, w.noSecretIsLeft},

		// Events.
		{`the events of run ` + quoted + ` are read (as pages|as a stream)( from where the last read ended)?`, w.readEvents},
		{`the events read are the whole history of run ` + quoted, w.eventsAreWhole},
		{`the events of run ` + quoted + ` show some text`, w.eventsShowText},
		{`the events of run ` + quoted + ` spell its output`, w.eventsSpellOutput},
	}
}

// Register binds the world's steps to a scenario.
func (w *World) Register(sc *godog.ScenarioContext) {
	for _, f := range w.forms() {
		sc.Step("^"+f.pattern+"$", blaming(f.handler))
	}
}

// A statusError decides a scenario's status.
type statusError struct {
	status report.Status
	error
}

func (e statusError) Unwrap() error { return e.error }

// StatusOf returns the status of a scenario that ended with err. What no step
// returned, such as a panic or a sentence that has no form, is the kit's fault.
func StatusOf(err error) report.Status {
	if err == nil {
		return report.Passed
	}
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return report.KitError
}

func kitErrorf(format string, args ...any) error {
	return statusError{report.KitError, fmt.Errorf(format, args...)}
}

func inconclusivef(format string, args ...any) error {
	return statusError{report.Inconclusive, fmt.Errorf(format, args...)}
}

// blame makes an error the target's fault, unless it already has a status.
func blame(err error) error {
	if _, ok := errors.AsType[statusError](err); ok || err == nil {
		return err
	}
	return statusError{report.Failed, err}
}

// blaming returns a handler of the same type whose error goes through [blame].
func blaming(handler any) any {
	h := reflect.ValueOf(handler)
	return reflect.MakeFunc(h.Type(), func(args []reflect.Value) []reflect.Value {
		err, _ := reflect.TypeAssert[error](h.Call(args)[0])
		err = blame(err)
		return []reflect.Value{reflect.ValueOf(&err).Elem()}
	}).Interface()
}
