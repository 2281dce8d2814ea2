package history

import (
	"cmp"
	"encoding/hex"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/provider/internal/wire"
)

const maxName = 64

// Aliases rename the tools whose own names a service would refuse. Holdfast
// allows a dot, and the services do not.
type Aliases []alias

type alias struct{ tool, function string }

// AliasesFor gives no two tools the same name.
func AliasesFor(tools []abi.Tool) (list Aliases) {
	taken := make(map[string]bool, len(tools))
	for _, t := range tools {
		taken[t.Name] = true
	}
	for _, t := range tools {
		base := plain(t.Name)
		if base == t.Name {
			continue
		}
		name := base
		for n := 2; taken[name]; n++ {
			suffix := "_" + strconv.Itoa(n)
			name = base[:min(len(base), maxName-len(suffix))] + suffix
		}
		taken[name] = true
		list = append(list, alias{t.Name, name})
	}
	return list
}

// Function returns the name that the model knows a tool by. It also takes names
// that a model made up, which stay in the history.
func (list Aliases) Function(tool string) string {
	for _, a := range list {
		if a.tool == tool {
			return a.function
		}
	}
	return plain(tool)
}

// Tool returns the host's name for a function.
func (list Aliases) Tool(function string) string {
	for _, a := range list {
		if a.function == function {
			return a.tool
		}
	}
	return function
}

// Append packs the aliases at the end of a provider's state.
func (list Aliases) Append(b []byte) []byte {
	for _, a := range list {
		b = wire.AppendString(wire.AppendString(b, a.tool), a.function)
	}
	return b
}

// ReadAliases unpacks the rest of a provider's state.
func ReadAliases(r *wire.Reader) (list Aliases) {
	for r.More() {
		list = append(list, alias{r.Text(), r.Text()})
	}
	return list
}

// IsPlain reports whether a name is 1 to 64 of A-Z, a-z, 0-9, _ and -.
func IsPlain(name string) bool { return plain(name) == name }

func plain(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), maxName)], "_")
}

// StandInID replaces a call id that a service would refuse. It is plain, has 37
// characters, and depends on the id alone, so that every request agrees on it.
func StandInID(id string) string {
	h := fnv.New128a()
	h.Write([]byte(id))
	return "call_" + hex.EncodeToString(h.Sum(nil))
}
