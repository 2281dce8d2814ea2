// Package timeline records what happened in one scenario, in order.
package timeline

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Kind says what an entry is about.
type Kind string

// The kinds of entry.
const (
	Step    Kind = "step"    // a step of the scenario began
	Request Kind = "request" // the kit sent the target a request
	Reply   Kind = "reply"   // the target answered, or failed to
	Process Kind = "process" // the target started or exited
	Fault   Kind = "fault"   // the kit killed the target, or broke a call or the disk
	Effect  Kind = "effect"  // a call from the target reached the upstream
)

// maxText keeps an entry to what a person would read.
const maxText = 600

// An Entry is one thing that happened.
type Entry struct {
	// Millis counts from the start of the scenario.
	Millis int64
	Kind   Kind
	Text   string
}

// A Timeline is a list of entries, safe for concurrent use.
type Timeline struct {
	prefix string
	*list
}

type list struct {
	start time.Time

	mu      sync.Mutex
	entries []Entry
}

// New returns a timeline that starts now.
func New() *Timeline { return &Timeline{list: &list{start: time.Now()}} }

// About returns a view of the same timeline, which names the subject in each entry that it adds.
func (t *Timeline) About(subject string) *Timeline { return &Timeline{subject + ": ", t.list} }

// Add appends an entry.
func (t *Timeline) Add(kind Kind, format string, args ...any) {
	text := Clip(t.prefix + fmt.Sprintf(format, args...))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = append(t.entries, Entry{Millis: time.Since(t.start).Milliseconds(), Kind: kind, Text: text})
}

// Clear drops the entries so far.
func (t *Timeline) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries = nil
}

// Entries returns the entries so far.
func (t *Timeline) Entries() []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.entries)
}

// Clip shortens text for a message, and says how much it left out.
func Clip(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= maxText {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:maxText], ""), len(text)-maxText)
}
