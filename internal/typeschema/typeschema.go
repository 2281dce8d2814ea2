// Package typeschema derives JSON Schemas from a Go package's types, constants
// and doc comments. It is for generators, and no part of the binary.
package typeschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Definitions has a schema for each type, by name.
type Definitions map[string]*jsonschema.Schema

// A Source is the exported types of one package.
type Source struct {
	refPrefix string
	types     map[string]*ast.TypeSpec
	docs      map[string]string
	// constants are by the name of their type.
	constants map[string][]*ast.ValueSpec
	defined   Definitions
}

// Parse reads a directory. A reference to a type will be refPrefix and its name.
func Parse(dir, refPrefix string) (*Source, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	s := &Source{refPrefix, map[string]*ast.TypeSpec{}, map[string]string{}, map[string][]*ast.ValueSpec{}, Definitions{}}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				s.note(decl)
			}
		}
	}
	return s, nil
}

func (s *Source) note(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				s.types[spec.Name.Name], s.docs[spec.Name.Name] = spec, prose(decl.Doc, spec.Doc)
			}
		case *ast.ValueSpec:
			if decl.Tok == token.CONST && spec.Type != nil {
				name := types.ExprString(spec.Type)
				s.constants[name] = append(s.constants[name], spec)
			}
		}
	}
}

// Exported names all the types.
func (s *Source) Exported() []string { return slices.Sorted(maps.Keys(s.types)) }

// Define returns the schemas of the named types, of those that they refer to, and of any that were defined before.
// A field's or a constant's name in Go is its title.
func (s *Source) Define(names ...string) (Definitions, error) {
	for _, name := range names {
		if err := s.define(name); err != nil {
			return nil, fmt.Errorf("type %s: %w", name, err)
		}
	}
	return s.defined, nil
}

func (s *Source) define(name string) error {
	if _, begun := s.defined[name]; begun {
		return nil
	}
	if s.types[name] == nil {
		return errors.New("the package exports no such type")
	}
	s.defined[name] = nil
	schema, err := s.schemaOf(s.types[name].Type)
	if err != nil {
		return err
	}
	schema.Description, s.defined[name] = s.docs[name], schema
	for _, spec := range s.constants[name] {
		// The plain literals of Go are also JSON.
		var value any
		if len(spec.Values) != 1 || json.Unmarshal([]byte(types.ExprString(spec.Values[0])), &value) != nil {
			return fmt.Errorf("the value of %s must be one plain literal", spec.Names[0])
		}
		schema.OneOf = append(schema.OneOf, &jsonschema.Schema{
			Const: &value, Title: spec.Names[0].Name, Description: prose(spec.Doc, spec.Comment),
		})
	}
	return nil
}

func (s *Source) schemaOf(expr ast.Expr) (*jsonschema.Schema, error) {
	switch types.ExprString(expr) {
	case "string":
		return &jsonschema.Schema{Type: "string"}, nil
	case "bool":
		return &jsonschema.Schema{Type: "boolean"}, nil
	case "int", "int64":
		return &jsonschema.Schema{Type: "integer"}, nil
	case "uint64":
		return &jsonschema.Schema{Type: "integer", Minimum: new(0.0)}, nil
	case "[]byte":
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}, nil
	case "time.Time":
		return &jsonschema.Schema{Type: "string", Format: "date-time"}, nil
	case "json.RawMessage":
		return &jsonschema.Schema{}, nil
	}
	switch expr := expr.(type) {
	case *ast.MapType:
		values, err := s.schemaOf(expr.Value)
		return &jsonschema.Schema{Type: "object", AdditionalProperties: values}, err
	case *ast.StarExpr:
		return s.schemaOf(expr.X)
	case *ast.ArrayType:
		items, err := s.schemaOf(expr.Elt)
		return &jsonschema.Schema{Type: "array", Items: items}, err
	case *ast.StructType:
		return s.objectOf(expr)
	case *ast.Ident:
		if expr.IsExported() {
			_, err := s.Define(expr.Name)
			return &jsonschema.Schema{Ref: s.refPrefix + expr.Name}, err
		}
	}
	return nil, fmt.Errorf("there is no schema for %s", types.ExprString(expr))
}

func (s *Source) objectOf(fields *ast.StructType) (*jsonschema.Schema, error) {
	object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, field := range fields.Fields.List {
		if len(field.Names) != 1 || field.Tag == nil {
			return nil, errors.New("each field needs a name and a json tag of its own")
		}
		name, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		if name == "-" {
			continue
		}
		property, err := s.schemaOf(field.Type)
		if err != nil {
			return nil, err
		}
		property.Title, property.Description = field.Names[0].Name, prose(field.Doc, field.Comment)

		object.Properties[name] = property
		object.PropertyOrder = append(object.PropertyOrder, name)
		if options != "omitempty" && options != "omitzero" {
			object.Required = append(object.Required, name)
		}
	}
	return object, nil
}

var docLink = regexp.MustCompile(`\[([A-Z][\w.]*)\]`)

// prose joins comments into one line of plain text.
func prose(comments ...*ast.CommentGroup) string {
	var words []string
	for _, comment := range comments {
		words = append(words, strings.Fields(comment.Text())...)
	}
	return docLink.ReplaceAllString(strings.Join(words, " "), "$1")
}
