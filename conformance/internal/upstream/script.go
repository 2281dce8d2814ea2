package upstream

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// An Action is one thing that the model or a tool does in answer to a call.
type Action string

// The actions. Those from Fail on end the answer.
const (
	Say   Action = "say"   // send Value as one piece of text
	Spell Action = "spell" // the model sends Value a character at a time
	Call  Action = "call"  // the model calls a tool; Value is its name, then any arguments
	Reuse Action = "reuse" // as Call, but under the id of the reply's first call
	Hold  Action = "hold"  // go no further until the upstream is released

	Fail     Action = "fail"     // Value is an HTTP status, then any message
	Redirect Action = "redirect" // to another origin
	Break    Action = "break"    // drop the connection
	Error    Action = "error"    // the model sends an error object under status 200; Value is its message
	End      Action = "end"      // the model ends its stream with no finish reason
	Truncate Action = "truncate" // the model finishes with the reason "length"
)

// A Line is an action and the calls that it applies to.
type Line struct {
	// Turn counts the model's replies within a run, from 1. Tools have only turn 1.
	// Zero stands for every turn.
	Turn int
	// Try counts the calls for that turn, from 1. Zero stands for every try.
	Try    int
	Action Action
	Value  string
}

// A Script is what the model does for one task, or what one tool does. A call
// that no line applies to is answered with a short text.
type Script []Line

func (s Script) check(model bool) error {
	actions := []Action{Say, Hold, Fail, Redirect, Break}
	if model {
		actions = append(actions, Spell, Call, Reuse, Error, End, Truncate)
	}
	for _, line := range s {
		if !slices.Contains(actions, line.Action) {
			return fmt.Errorf("the action %q is not one of %v", line.Action, actions)
		}
		if status, _ := line.failure(); line.Action == Fail && (status < http.StatusBadRequest || status > 599) {
			return fmt.Errorf("the value %q does not begin with a status from 400 to 599", line.Value)
		}
	}
	return nil
}

// linesFor returns the lines that apply to a call, or else one that says fallback.
func (s Script) linesFor(turn, try int, fallback string) Script {
	lines := slices.DeleteFunc(slices.Clone(s), func(l Line) bool { return l.Turn != 0 && l.Turn != turn || l.Try != 0 && l.Try != try })
	if len(lines) == 0 {
		return Script{{Action: Say, Value: fallback}}
	}
	return lines
}

// failure returns the parts of a [Fail] line's value.
func (l Line) failure() (status int, message string) {
	code, message, found := strings.Cut(l.Value, " ")
	status, _ = strconv.Atoi(code) // zero is no status
	if !found {
		message = http.StatusText(status)
	}
	return status, message
}
