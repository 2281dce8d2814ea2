// Package schema checks JSON against a JSON Schema: a tool's arguments, or a
// plugin's config.
package schema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

const location = "urn:holdfast:schema"

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile reads a schema. A reference to a file or URL is an error, since a
// plugin's schema must not make the host fetch anything.
func Compile(text string) (*Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource(location, doc); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(location)
	if err != nil {
		return nil, fmt.Errorf("the schema is not valid: %s", oneLine(err.Error()))
	}
	return &Schema{compiled}, nil
}

// CompileArguments is [Compile] for the schema of a tool's arguments.
func CompileArguments(text string) (*Schema, error) {
	s, err := Compile(text)
	if err == nil && gjson.Get(text, "type").Str != "object" {
		return nil, errors.New(`must have "type": "object", since a tool's arguments are an object`)
	}
	return s, err
}

// Check returns an error that says where and how the JSON text breaks the schema.
func (s *Schema) Check(text string) error {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	if err := s.compiled.Validate(doc); err != nil {
		// The first line only names the schema's location.
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return errors.New(oneLine(causes))
	}
	return nil
}

func oneLine(s string) string {
	var lines []string
	for line := range strings.Lines(s) {
		lines = append(lines, strings.TrimPrefix(strings.TrimSpace(line), "- "))
	}
	return strings.Join(lines, "; ")
}
