package run

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// The classes, from the loosest to the strictest.
const (
	Repeatable Class = "repeatable" // send it again
	Keyed      Class = "keyed"      // send it again, with the same key
	Once       Class = "once"       // never send it again
)

// Stricter returns whichever class permits less. The empty class gives way to
// any other, and one that is not known counts as [Once].
func Stricter(a, b Class) Class {
	switch {
	case a == "" || a == b:
		return b
	case b == "":
		return a
	case a == Repeatable && b == Keyed, a == Keyed && b == Repeatable:
		return Keyed
	}
	return Once
}

// maxFailures is how many attempts of one tool call may fail before the host
// stops trying. Attempts cut off by a crash are bounded apart, by World.MaxCrashes.
const maxFailures = 4

// A call is one tool call of the model's last reply.
type call struct {
	key  string
	part abi.Part
	// class is the strictest that the call was ever sent under.
	class    Class
	sends    int
	failures int
	inFlight bool
	// doubt: an attempt may have taken effect, and gave no result.
	doubt bool
	// A question, or a child with the budget that it holds, is no effect: no crash can lose it.
	question string
	child    string
	reserved Budget

	result *abi.Part
	ends   bool
}

// callKey is the same on every attempt of a call, and differs for any other
// position or input. The model's own call id plays no part: models reuse those.
func callKey(runID string, message, part int, p abi.Part) string {
	return effectKey(runID, fmt.Sprintf("%d %d %q %s", message, part, p.Name, p.Text))
}

func effectKey(runID, effect string) string {
	sum := sha256.Sum256([]byte(runID + " " + effect))
	return hex.EncodeToString(sum[:16])
}

func (c *call) idle() bool {
	return c.result == nil && !c.inFlight && c.question == "" && c.child == ""
}

// resultEvent gives the call its result.
func (c *call) resultEvent(text string, isError bool) Event {
	return Event{Type: api.EventToolReturned, Key: c.key, Tool: c.part.Name, Text: text, IsError: isError}
}

// stuck reports whether only an operator can say what became of the call.
func (c *call) stuck(now Class) bool {
	if !c.idle() || !c.doubt {
		return false
	}
	switch Stricter(c.class, now) {
	case Repeatable:
		return false
	case Keyed:
		return c.failures >= maxFailures
	}
	return true
}

func (s *State) findCall(key string) *call {
	if i := slices.IndexFunc(s.calls, func(c call) bool { return c.key == key }); i >= 0 {
		return &s.calls[i]
	}
	return nil
}

func (s *State) unknownCalls() []CallRef {
	refs := append(s.unknownLapse(), s.unknownRemote()...)
	for _, c := range s.calls {
		if c.result == nil && (c.inFlight || c.doubt) {
			refs = append(refs, CallRef{Key: c.key, Tool: c.part.Name, Attempt: c.sends, Run: s.ID})
		}
	}
	return refs
}
