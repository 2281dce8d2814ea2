package setup

import "slices"

// A Contract says which findings an agent may report.
type Contract struct {
	Types []string `json:"types"`
	Max   int      `json:"max"`
}

// A Budget bounds a run and its children.
type Budget struct {
	ModelCalls int `json:"model_calls"`
	ToolCalls  int `json:"tool_calls"`
}

// askUser is the server's own tool, so the set-up does not define it.
const askUser = "ask_user"

// WithAgents returns the set-up with what the profile "agents" adds.
func (s Setup) WithAgents(at Addresses) Setup {
	diary := at.tool("diary", "repeatable", "Read your own diary.")
	diary.LiveOnly = true
	s.DelegationDepth = 2
	s.Tools = append(slices.Clip(s.Tools), at.tool("stamp", "", "Stamp a form."), diary)
	s.Agents = append(slices.Clip(s.Agents),
		Agent{
			Name: "manager", Instructions: "Share out the work.", Sealable: true,
			Tools: []string{"search", "charge", "stamp", "diary", askUser}, Delegates: []string{"buyer", "researcher"},
		},
		Agent{
			Name: "buyer", Instructions: "Buy what is needed.", Sealable: true,
			Tools: []string{"search", "ship", "charge", "stamp", askUser}, Delegates: []string{"manager", "researcher"},
			Findings: &Contract{Types: []string{"defect", "note"}, Max: 150},
		},
		Agent{
			Name: "researcher", Instructions: "Look into things.", Sealable: true,
			Tools: []string{"search", "diary", askUser}, Delegates: []string{"clerk"},
			Findings: &Contract{Types: []string{"defect", "note"}, Max: 3},
		},
		Agent{Name: "miser", Instructions: "Spend little.", Tools: []string{"search"}, Budget: &Budget{ModelCalls: 4, ToolCalls: 6}},
		Agent{Name: "notary", Instructions: "Stamp forms.", Tools: []string{"stamp"}},
		Agent{
			Name: "auditor", Instructions: "Check the books.", Tools: []string{"search"}, Writes: true,
			Capabilities: []string{"Checks accounts"}, Exclusions: []string{"Tax advice"}, RequiredContext: []string{"account"},
		},
	)
	return s
}
