package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

// A testWorld has tools that are named after their classes.
type testWorld struct {
	closing bool
	// sealed is an agent, and missing a tool.
	sealed, missing  string
	tools, workspace []Print
	contracts        map[string]*Contract
	children         int
}

func (w *testWorld) Now() int64 { return 0 }
func (w *testWorld) Limits() Limits {
	return Limits{Crashes: 5, Depth: 2, TreeRuns: 4, DeliveryAttempts: 3}
}
func (w *testWorld) Closing() bool                      { return w.closing }
func (w *testWorld) Slot() bool                         { return true }
func (w *testWorld) Served(*Origin) bool                { return true }
func (w *testWorld) Class(_ *Origin, tool string) Class { return Class(tool) }
func (w *testWorld) Metered(*Origin) bool               { return false }
func (w *testWorld) Incarnation() string                { return "" }
func (w *testWorld) EndsRun(string) bool                { return false }
func (w *testWorld) Contract(o *Origin) *Contract       { return w.contracts[o.Agent] }
func (w *testWorld) Tools(*Origin) []Print              { return slices.Clone(w.tools) }
func (w *testWorld) Workspace(*Origin) []Print          { return w.workspace }

func (w *testWorld) Sealed(o *Origin) bool {
	return o.Agent == w.sealed || slices.Contains(o.Ancestry(), w.sealed)
}

func (w *testWorld) Obstacle(_ *Origin, tool string) string {
	if tool != "" && tool == w.missing {
		return "missing"
	}
	return ""
}

func (w *testWorld) Resources(*Origin, string) []api.Resource { return nil }

func (w *testWorld) Child(_ *State, agent string) (Origin, error) {
	w.children++
	return Origin{ID: fmt.Sprint("child_", w.children), Agent: agent, Budget: Budget{ModelCalls: 100, ToolCalls: 100}}, nil
}

// A script steps a tree, by way of one of its runs.
type script struct {
	t     *testing.T
	state State
	log   []Event
	// keys has the key of each tool call, in the order that they were first sent.
	keys []string

	world *testWorld
	// family has a script for each run of the tree, in the order of their admission.
	family *[]*script
}

func begin(t *testing.T) *script { return beginIn(t, &testWorld{}) }

func beginIn(t *testing.T, w *testWorld) *script {
	origin := Origin{ID: "run_1", Agent: "agent", Budget: Budget{ModelCalls: 100, ToolCalls: 100}}
	s := &script{t: t, state: State{Head: Head{Origin: origin}}, world: w}
	s.family = &[]*script{s}
	s.do(Admit{Task: "task"}, "admitted started model_called")
	return s
}

// nth returns the run that was admitted nth after the root.
func (s *script) nth(n int) *script { return (*s.family)[n] }

// do checks an input's events, with " | " between those of one run and the next
// that has any, and that replaying each log gives the same state.
func (s *script) do(in Input, want string) (own *Change) {
	s.t.Helper()
	changes, err := s.step(in)
	var lines []string
	for _, change := range changes {
		i := slices.IndexFunc(*s.family, func(other *script) bool { return other.state.ID == change.State.ID })
		if i < 0 {
			i, *s.family = len(*s.family), append(*s.family, &script{t: s.t, world: s.world, family: s.family})
		}
		if types := s.nth(i).keep(change); types != "" {
			lines = append(lines, types)
		}
		if s.nth(i) == s {
			own = change
		}
	}
	if got := strings.Join(lines, " | "); err != nil || got != want {
		s.t.Fatalf("%T gave %q, %v; want %q", in, got, err, want)
	}
	return own
}

func (s *script) keep(change *Change) string {
	s.t.Helper()
	var types []string
	for _, e := range change.Events {
		types = append(types, string(e.Type))
		if e.Type == api.EventToolCalled && e.Attempt == 1 {
			s.keys = append(s.keys, e.Key)
		}
	}
	s.state, s.log = change.State, append(s.log, change.Events...)
	replayed, err := Replay(s.state.Head, s.log)
	if diff := gocmp.Diff(s.state, replayed, gocmp.AllowUnexported(State{}, call{}, lapse{})); err != nil || diff != "" {
		s.t.Fatalf("replay: %v\n%s", err, diff)
	}
	return strings.Join(types, " ")
}

func (s *script) step(in Input) ([]*Change, error) {
	var runs []State
	for i, other := range *s.family {
		if i == 0 || !other.state.Settled() {
			runs = append(runs, other.state)
		}
	}
	return Step(runs, s.state.ID, in, s.world)
}

// try returns the root's change, and keeps nothing.
func (s *script) try(in Input) (*Change, error) {
	changes, err := s.step(in)
	return changes[0], err
}

func (s *script) refuse(in Input, code api.Code) {
	s.t.Helper()
	changes, err := s.step(in)
	changed := slices.ContainsFunc(changes, func(c *Change) bool { return len(c.Events) > 0 })
	if changed || api.CodeOf(err) != code || code == "" && !errors.Is(err, ErrStale) {
		s.t.Fatalf("%+v gave %v, with events: %v; want a refusal with %q", in, err, changed, code)
	}
}

// calls makes a reply. Each tool's name may have arguments after a space.
func (s *script) calls(tools ...string) ModelEnded {
	in := ModelEnded{Attempt: s.state.Attempt}
	for i, tool := range tools {
		tool, arguments, _ := strings.Cut(tool, " ")
		in.Parts = append(in.Parts, abi.Part{Kind: abi.PartToolCall, CallID: fmt.Sprint(i), Name: tool, Text: cmp.Or(arguments, "{}")})
	}
	return in
}

// results returns the text of the last tool results in the history.
func (s *script) results() (texts []string) {
	for _, part := range s.state.History[len(s.state.History)-1].Parts {
		texts = append(texts, part.Text)
	}
	return texts
}

func (s *script) expect(what string, got, want any) {
	s.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s:\n%s", what, diff)
	}
}

func (s *script) mentions(text, words string) {
	s.t.Helper()
	if !strings.Contains(text, words) {
		s.t.Errorf("%q does not mention %q", text, words)
	}
}
