package config

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
)

// checkValue compares a parsed TOML value with the type that is to hold it. The
// TOML decoder would stop at the first mismatch, speak of Go types, fold the case
// of keys, and take a bare number as nanoseconds.
func (p *problems) checkValue(k key, value any, t reflect.Type) {
	want := ""
	switch t.Kind() {
	case reflect.Pointer:
		p.checkValue(k, value, t.Elem())
	case reflect.Struct, reflect.Map:
		if table, ok := value.(map[string]any); ok {
			p.checkTable(k, table, t)
		} else {
			want = "a table, written [" + k.String() + "]"
		}
	case reflect.Slice:
		if list, ok := value.([]any); !ok || slices.ContainsFunc(list, func(v any) bool { return !is[string](v) }) {
			want = `a list of strings, such as ["a", "b"]`
		}
	case reflect.String:
		if !is[string](value) {
			want = "a string, in quotes"
		}
	case reflect.Bool:
		if !is[bool](value) {
			want = "true or false, without quotes"
		}
	case reflect.Int, reflect.Int64:
		p.checkNumber(k, value, t)
	}
	if want != "" {
		p.add(k, "must be %s", want)
	}
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func (p *problems) checkTable(k key, table map[string]any, t reflect.Type) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if t.Kind() == reflect.Map {
			p.checkValue(k.with(name), table[name], t.Elem())
			continue
		}
		fields := fieldTypes(t)
		if field, ok := fields[name]; ok {
			p.checkValue(k.with(name), table[name], field)
			continue
		}
		hint := ""
		if top := fieldTypes(reflect.TypeFor[Config]())[name]; top != nil && top.Kind() == reflect.String {
			hint = " (to set the host's " + name + ", move it above the first table)"
		} else if name == "value" && fields["env"] != nil {
			hint = " (a config file never holds a secret itself)"
		}
		p.add(k.with(name), "unknown key; the nearest valid key is %q%s", nearest(name, slices.Sorted(maps.Keys(fields))), hint)
	}
}

// fieldTypes returns the keys of a struct, with those of the structs that it embeds.
func fieldTypes(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}

func (p *problems) checkNumber(k key, value any, t reflect.Type) {
	target := reflect.New(t)
	withUnit, hasUnit := reflect.TypeAssert[encoding.TextUnmarshaler](target)
	n, isInteger := value.(int64)
	switch {
	case isInteger && t != reflect.TypeFor[Duration]():
	case hasUnit:
		// What is not a string fails as the empty one does, with the form to use.
		text, _ := value.(string)
		if err := withUnit.UnmarshalText([]byte(text)); err != nil {
			p.add(k, "%v", err)
			return
		}
		n = target.Elem().Int()
	default:
		p.add(k, "must be a whole number, without quotes")
		return
	}
	// Once decoded, a zero would pass for a key left out, and take the default.
	if n == 0 && k[len(k)-1] != "tokens" {
		p.add(k, notPositive)
	}
}
