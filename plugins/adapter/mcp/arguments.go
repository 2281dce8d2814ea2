package mcp

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// arguments hands out a call's members by type, and keeps the first mistake.
type arguments struct {
	members map[string]gjson.Result
	wrong   string
}

// take treats null as absent, since models write it for what they leave out.
func (a *arguments) take(name, want string, fits func(gjson.Result) bool) gjson.Result {
	value := a.members[name]
	delete(a.members, name)
	if value.Type == gjson.Null {
		value = gjson.Result{}
	}
	if !fits(value) && a.wrong == "" {
		a.wrong = `"` + name + `" must be ` + want
	}
	return value
}

func (a *arguments) text(name string) string {
	return a.take(name, "a string that is not empty", func(v gjson.Result) bool { return v.Str != "" }).Str
}

func (a *arguments) optionalText(name string) string {
	return a.take(name, "a string", func(v gjson.Result) bool { return !v.Exists() || v.Type == gjson.String }).Str
}

func (a *arguments) object(name string) string {
	return a.take(name, "an object", func(v gjson.Result) bool { return !v.Exists() || v.IsObject() }).Raw
}

func (a *arguments) flag(name string) bool {
	return a.take(name, "true or false", func(v gjson.Result) bool { return !v.Exists() || v.IsBool() }).Bool()
}

// mistake is to be called once every member that the tool has is taken.
func (a *arguments) mistake(tool string) string {
	if left := slices.Sorted(maps.Keys(a.members)); len(left) > 0 {
		return tool + ` takes no argument "` + left[0] + `"`
	}
	return a.wrong
}
