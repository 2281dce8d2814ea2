package setup

import "slices"

// HookPath begins the path of each hook, at the tools' origin.
const HookPath = "/hooks/"

// Retirement is the settings of Holdfast's own ceremony. The durations are as Go writes them.
type Retirement struct {
	Delay     string `json:"delay"`
	Expires   string `json:"expires"`
	HealthURL string `json:"health_url"`
	NotifyURL string `json:"notify_url"`
}

// WithRetirement returns the set-up with what the profile "holdfast" adds. Its
// delay is over at once, so that no scenario waits on the clock.
func (s Setup) WithRetirement(at Addresses) Setup {
	s.Retirement = &Retirement{Delay: "1ns", Expires: "1h", HealthURL: at.ToolsURL + HookPath + "health", NotifyURL: at.ToolsURL + HookPath + "notice"}
	tools := []string{"search", "request_retirement", "confirm_retirement"}
	s.Agents = append(slices.Clip(s.Agents),
		Agent{Name: "veteran", Instructions: "Know when to stop.", Tools: tools, Delegates: []string{"deputy"}, Sealable: true, Writes: true},
		Agent{Name: "deputy", Instructions: "Stand in.", Tools: tools, Sealable: true, Writes: true},
	)
	return s
}
