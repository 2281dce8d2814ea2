// Package buildinfo says which Holdfast a program was built with.
package buildinfo

import (
	"runtime/debug"
	"slices"
)

// Version returns this module's version, also when it is another's dependency.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range slices.Concat(info.Deps, []*debug.Module{&info.Main}) {
			if m.Path == "github.com/holdfast/holdfast" && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
