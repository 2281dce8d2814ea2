// Package requirement has the text of the requirements in CONFORMANCE.md.
package requirement

import (
	_ "embed"
	"strings"
)

//go:generate go test -run TestRequirementsAreThoseOfThePage -update .

// requirementLines is made from CONFORMANCE.md, which is out of embed's reach.
// Each line is an id, a tab and the text.
//
//go:embed requirements.tsv
var requirementLines string

// Text returns the text of a requirement, or "" if there is none with that id.
func Text(id string) string {
	for line := range strings.Lines(requirementLines) {
		if text, ok := strings.CutPrefix(line, id+"\t"); ok {
			return strings.TrimSpace(text)
		}
	}
	return ""
}
