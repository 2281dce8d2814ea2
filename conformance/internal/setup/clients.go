package setup

import "slices"

// MCP is the settings of the MCP endpoints.
type MCP struct {
	// WaitSeconds is how long a call waits for its run to come to rest.
	WaitSeconds int `json:"wait_seconds"`
}

// WithClients returns the set-up with what the profile "clients" adds. Its
// calls do not wait, so that no scenario waits on the clock for a handle.
func (s Setup) WithClients() Setup {
	s.MCP = new(MCP)
	s.Agents = append(slices.Clip(s.Agents), Agent{Name: "interviewer", Instructions: "Ask first.", Tools: []string{askUser}, Sealable: true})
	return s
}
