// Package features holds the scenarios of the conformance suite. CONFORMANCE.md
// has the requirements that their tags name, and explains their sentences.
package features

import (
	"embed"
	"io/fs"
)

//go:embed *.feature
var files embed.FS

// FS returns the feature files.
func FS() fs.FS { return files }
