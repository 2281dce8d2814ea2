package project

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/host/api"
)

func active(names ...string) (list api.AgentList) {
	for _, name := range names {
		list.Agents = append(list.Agents, api.Agent{Name: name, State: api.AgentActive, Policy: "p1"})
	}
	return list
}

func (p *Project) next(list api.AgentList) []Binding {
	p.last.Bindings = p.Bindings(list, false)
	return p.last.Bindings
}

func TestNamesAreSafeUniqueAndStable(t *testing.T) {
	long := strings.Repeat("a", 60)
	agents := rapid.OneOf(rapid.StringMatching(`[aA][-_.]{0,2}[bB]?`), rapid.SampledFrom([]string{long + "1", long + "2", "é", "é/"}))
	rapid.Check(t, func(t *rapid.T) {
		p, names := new(Project), map[string]string{}
		for range 4 {
			list := active(rapid.SliceOfDistinct(agents, rapid.ID).Draw(t, "agents")...)
			for _, name := range rapid.SliceOfDistinct(agents, rapid.ID).Draw(t, "draining") {
				list.Draining = append(list.Draining, api.Binding{Agent: name, Policy: "p2"}, api.Binding{Agent: name, Policy: "p3"})
			}
			now := map[string]string{}
			for _, b := range p.next(list) {
				key := b.Agent.Name + " " + b.Policy
				if was, ok := names[key]; ok && was != b.Name || len("mcp__"+b.Name+"__recover_runs") > 64 {
					t.Fatalf("%q was %q, and is now %q", key, was, b.Name)
				}
				now[key] = b.Name
			}
			p.last.Version, names = manifestVersion, now
			if err := p.last.check(); err != nil || len(now) != len(list.Agents)+len(list.Draining) {
				t.Fatalf("got %v, and %v", now, err)
			}
		}
	})
}

func TestAPlainNameGoesToTheAgentThatHasIt(t *testing.T) {
	got := new(Project).next(active("Code_Review", "code-review", "my.helper"))
	same(t, got[0].Name+" "+got[0].Agent.Name, "holdfast-code-review code-review")
	same(t, got[2].Name, "holdfast-my-helper")
}

func TestAnUnavailableAgentKeepsItsBindingsAndASealedOneLosesThem(t *testing.T) {
	p, list := new(Project), active("a")
	list.Agents[0].Description, list.Draining = "Helps.", []api.Binding{{Agent: "a", Policy: "p0"}}
	before := p.next(list)
	same(t, len(before), 2)
	same(t, p.next(api.AgentList{Agents: []api.Agent{{Name: "a", Unavailable: "down"}, {Name: "b", Unavailable: "down"}}}), before)
	same(t, p.next(api.AgentList{Agents: []api.Agent{{Name: "a", State: api.AgentSealed}}, Draining: list.Draining}), before[1:])
}
