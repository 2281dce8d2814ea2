// Package features holds the scenarios of the conformance suite. CONFORMANCE.md
// has the requirements that their tags name, and explains their sentences.
package features

import "embed"

// FS holds the feature files.
//
//go:embed *.feature
var FS embed.FS
