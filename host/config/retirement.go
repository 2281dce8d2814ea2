package config

import (
	"cmp"
	"slices"
	"time"
)

// The tools of the holdfast command's retirement ceremony.
const (
	requestRetirementTool = "request_retirement"
	confirmRetirementTool = "confirm_retirement"
)

// Retirement holds the settings of the ceremony by which the holdfast command
// lets an agent seal itself. A host only checks them: the tools are its embedder's.
type Retirement struct {
	// Delay is how long after a request it may be confirmed: 24 hours by default.
	Delay Duration `toml:"delay"`
	// Expires is how long after a request its challenge dies: 72 hours by default.
	Expires Duration `toml:"expires"`
	// HealthURL, if set, must answer a GET with 2xx for either tool to work.
	HealthURL string `toml:"health_url"`
	// NotifyURL, if set, gets a POST once a seal is durable.
	NotifyURL string `toml:"notify_url"`
}

func (r *Retirement) withDefaults() *Retirement {
	if r == nil {
		return nil
	}
	filled := *r
	filled.Delay = cmp.Or(r.Delay, Duration(24*time.Hour))
	filled.Expires = cmp.Or(r.Expires, Duration(72*time.Hour))
	return &filled
}

// tools returns those that the table brings, which are none if it is not there.
func (r *Retirement) tools() []string {
	if r == nil {
		return nil
	}
	return []string{requestRetirementTool, confirmRetirementTool}
}

func (v *validator) retirement(k key, r *Retirement) {
	if r == nil {
		return
	}
	if !slices.Contains(v.goTools, requestRetirementTool) {
		v.add(k, "is for the holdfast command, and this program has no such ceremony: remove the table")
	}
	v.positive(k.with("delay"), int64(r.Delay))
	if r.Expires <= r.Delay {
		v.add(k.with("expires"), "is %v, and must be longer than delay (%v), or no request could be confirmed: raise it", r.Expires, r.Delay)
	}
	const remedy = "put a credential in its path or query"
	v.url(k.with("health_url"), r.HealthURL, remedy)
	v.url(k.with("notify_url"), r.NotifyURL, remedy)
}

// isCeremonyTool is false for a tool of the same name that the operator or the embedder has made.
func (v *validator) isCeremonyTool(tool string) bool {
	_, configured := v.Tools[tool]
	own := v.Retirement == nil && (configured || slices.Contains(v.goTools, tool))
	return !own && (tool == requestRetirementTool || tool == confirmRetirementTool)
}

func (v *validator) ceremonyTool(k key, a Agent, tool string) {
	if v.Retirement == nil {
		v.add(k, "%q is part of the retirement ceremony, which is off: add a [retirement] table, or remove the tool", tool)
	}
	if !a.Sealable {
		v.add(k, "%q is only for an agent that can be sealed: set sealable = true, or remove the tool", tool)
	}
}
