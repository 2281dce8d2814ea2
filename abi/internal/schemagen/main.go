// Schemagen writes docs/abi.schema.json from the types and doc comments of package abi.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

//go:generate go run .

const (
	sourceDir  = "../.."
	schemaFile = "../../../docs/abi.schema.json"
)

func main() {
	text, err := generate()
	if err == nil {
		err = os.WriteFile(schemaFile, text, 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generating the ABI's schema:", err)
		os.Exit(1)
	}
}

func generate() ([]byte, error) {
	decls, err := declarations()
	if err != nil {
		return nil, err
	}
	defs := definitions{}
	for _, decl := range decls {
		for _, spec := range decl.Specs {
			if spec, ok := spec.(*ast.TypeSpec); ok && spec.Name.IsExported() {
				if err := defs.addType(spec, prose(decl.Doc, spec.Doc)); err != nil {
					return nil, fmt.Errorf("type %s: %w", spec.Name, err)
				}
			}
		}
	}
	for _, decl := range decls {
		for _, spec := range decl.Specs {
			if spec, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.CONST && spec.Type != nil {
				if err := defs.addConstant(spec); err != nil {
					return nil, fmt.Errorf("constant %s: %w", spec.Names[0], err)
				}
			}
		}
	}

	text, err := json.MarshalIndent(&jsonschema.Schema{
		Schema:  "https://json-schema.org/draft/2020-12/schema",
		Comment: "Generated from package abi. DO NOT EDIT.",
		Title:   "The messages between a Holdfast host and its plugins",
		Description: "Check a message against the definition Request, Reply, HostRequest or HostReply. " +
			"A description calls a field or a value by its name in Go, which is its title here.",
		Defs: defs,
	}, "", "  ")
	return append(text, '\n'), err
}

func declarations() ([]*ast.GenDecl, error) {
	paths, err := filepath.Glob(filepath.Join(sourceDir, "*.go"))
	if err != nil {
		return nil, err
	}
	var decls []*ast.GenDecl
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
				decls = append(decls, decl)
			}
		}
	}
	return decls, nil
}

// definitions has a schema for each type, by name.
type definitions map[string]*jsonschema.Schema

func (d definitions) addType(spec *ast.TypeSpec, doc string) error {
	schema, err := schemaOf(spec.Type)
	if err != nil {
		return err
	}
	schema.Description = doc
	d[spec.Name.Name] = schema
	return nil
}

// addConstant adds one to the values that its type allows.
func (d definitions) addConstant(spec *ast.ValueSpec) error {
	schema := d[types.ExprString(spec.Type)]
	if schema == nil {
		return nil
	}
	// The plain literals of Go are also JSON.
	var value any
	if len(spec.Values) != 1 || json.Unmarshal([]byte(types.ExprString(spec.Values[0])), &value) != nil {
		return errors.New("its value must be one plain literal")
	}
	schema.OneOf = append(schema.OneOf, &jsonschema.Schema{
		Const: &value, Title: spec.Names[0].Name, Description: prose(spec.Doc, spec.Comment),
	})
	return nil
}

func schemaOf(expr ast.Expr) (*jsonschema.Schema, error) {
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
	}
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return schemaOf(expr.X)
	case *ast.ArrayType:
		items, err := schemaOf(expr.Elt)
		return &jsonschema.Schema{Type: "array", Items: items}, err
	case *ast.StructType:
		return objectOf(expr)
	case *ast.Ident:
		if expr.IsExported() {
			return &jsonschema.Schema{Ref: "#/$defs/" + expr.Name}, nil
		}
	}
	return nil, fmt.Errorf("there is no schema for %s", types.ExprString(expr))
}

func objectOf(fields *ast.StructType) (*jsonschema.Schema, error) {
	object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, field := range fields.Fields.List {
		if len(field.Names) != 1 || field.Tag == nil {
			return nil, errors.New("each field needs a name and a json tag of its own")
		}
		property, err := schemaOf(field.Type)
		if err != nil {
			return nil, err
		}
		property.Title, property.Description = field.Names[0].Name, prose(field.Doc, field.Comment)

		name, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		object.Properties[name] = property
		object.PropertyOrder = append(object.PropertyOrder, name)
		if options != "omitempty" {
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
