package project

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
)

const (
	namePrefix = "holdfast-"
	// maxName leaves room for mcp__NAME__recover_runs in the 64 characters that a tool's name may have.
	maxName = 45
)

// A Binding is an agent under one policy, and the name that its client knows it by.
type Binding struct {
	Name   string    `json:"name"`
	Policy string    `json:"policy"`
	Agent  abi.Agent `json:"agent"`
}

// Bindings returns those that the client should have, in order of name. An agent
// that is unavailable keeps the ones that it had, since its policy is not known.
func (p *Project) Bindings(list api.AgentList, writesConfirmed bool) []Binding {
	bindings := []Binding{}
	unavailable := map[string]bool{}
	for _, a := range list.Agents {
		switch {
		case a.State == api.AgentSealed:
		case a.Unavailable != "" || a.Policy == "":
			unavailable[a.Name] = true
		default:
			bindings = append(bindings, Binding{Policy: a.Policy, Agent: abi.Agent{
				Name: a.Name, Description: a.Description, Capabilities: a.Capabilities, Exclusions: a.Exclusions,
				RequiredContext: a.RequiredContext, UsesTools: a.UsesTools, Writes: a.Writes, NeedsConfirmation: a.Writes && !writesConfirmed,
			}})
		}
	}
	for _, d := range list.Draining {
		bindings = append(bindings, Binding{Policy: d.Policy, Agent: abi.Agent{Name: d.Agent, Draining: true}})
	}
	for _, old := range p.last.Bindings {
		if i := slices.IndexFunc(bindings, old.succeededBy); i >= 0 {
			bindings[i].Name = old.Name
		} else if unavailable[old.Agent.Name] {
			bindings = append(bindings, old)
		}
	}
	p.nameNew(bindings)
	slices.SortFunc(bindings, func(a, b Binding) int { return strings.Compare(a.Name, b.Name) })
	return bindings
}

// succeededBy reports whether b takes over the name. An agent keeps its name through a change of policy.
func (old Binding) succeededBy(b Binding) bool {
	return old.Agent.Name == b.Agent.Name && old.Agent.Draining == b.Agent.Draining && (!b.Agent.Draining || old.Policy == b.Policy)
}

// nameNew avoids the last sync's names too, so that none passes straight from one agent to another.
func (p *Project) nameNew(bindings []Binding) {
	taken := map[string]bool{}
	for _, old := range p.last.Bindings {
		taken[old.Name] = true
	}
	// An agent whose name needs no change has the first claim on it.
	for i, b := range bindings {
		if name := namePrefix + b.Agent.Name; b.Name == "" && !b.Agent.Draining && validName(name) && !taken[name] {
			bindings[i].Name, taken[name] = name, true
		}
	}
	for i, b := range bindings {
		if b.Name != "" {
			continue
		}
		name, seed := nameOf(b.Agent.Name, ""), b.Agent.Name
		suffix := "-"
		if b.Agent.Draining {
			name, seed, suffix = "", seed+" "+b.Policy, "-recover-"
		}
		for ; name == "" || taken[name]; seed += " " {
			sum := sha256.Sum256([]byte(seed))
			name = nameOf(b.Agent.Name, suffix+hex.EncodeToString(sum[:3]))
		}
		bindings[i].Name, taken[name] = name, true
	}
}

var (
	separators = regexp.MustCompile(`[^a-z0-9]+`)
	nameForm   = regexp.MustCompile(`^holdfast(-[a-z0-9]+)*$`)
)

func nameOf(agent, suffix string) string {
	name := separators.ReplaceAllString(namePrefix+strings.ToLower(agent), "-")
	return strings.TrimRight(name[:min(len(name), maxName-len(suffix))], "-") + suffix
}

func validName(name string) bool { return len(name) <= maxName && nameForm.MatchString(name) }
