package conformance

import (
	"github.com/holdfast/holdfast/conformance/internal/steps"
)

// profileCluster is the profile in which several copies of the server share one store.
const profileCluster = "cluster"

// CoreProfiles returns the names of the core profiles, one for each promise.
func CoreProfiles() []string { return []string{"admission", "recovery", "seal", "redaction"} }

// allProfiles adds the profiles that run only when asked for.
func allProfiles() []string {
	return append(CoreProfiles(), "agents", "threads", "clients", "vault", "retention", profileCluster, "holdfast")
}

// Claims returns the names of the optional features. Those that are also the
// names of profiles matter only in the profile "cluster".
func Claims() []string {
	return []string{
		"argument-checks", steps.ClaimEvents, "forks", "keyed-tools", "resolve", "retries", "shape-masking", "write-confirmation",
		"agents", "threads", "vault",
	}
}
