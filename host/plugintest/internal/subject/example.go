package subject

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Example returns the least JSON that a schema suggests. It reads only the
// common keywords, so the result may not fit.
func Example(schema string) string {
	parsed := gjson.Parse(schema)
	return cmp.Or(parsed.Get("examples.0").Raw, exampleObject(parsed))
}

func example(schema gjson.Result) string {
	for _, keyword := range []string{"const", "default", "examples.0", "enum.0"} {
		if given := schema.Get(keyword); given.Exists() {
			return given.Raw
		}
	}
	switch cmp.Or(schema.Get("type.0").Str, schema.Get("type").Str) {
	case "object":
		return exampleObject(schema)
	case "array":
		if schema.Get("minItems").Int() > 0 {
			return "[" + example(schema.Get("items")) + "]"
		}
		return "[]"
	case "integer", "number":
		return cmp.Or(schema.Get("minimum").Raw, schema.Get("maximum").Raw, "1")
	case "boolean":
		return "true"
	}
	return `"test"`
}

func exampleObject(schema gjson.Result) string {
	properties := schema.Get("properties").Map()
	var members []string
	for _, name := range schema.Get("required").Array() {
		members = append(members, name.Raw+":"+example(properties[name.Str]))
	}
	return "{" + strings.Join(members, ",") + "}"
}
