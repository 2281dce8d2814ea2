package main

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/holdfast/holdfast/conformance"
	"github.com/holdfast/holdfast/conformance/setup"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/plugins"
)

const namesFile = "names.txt"

func TestReleasedNamesRemain(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release string) {
		present := presentNames(t)
		for line := range strings.Lines(fileText(t, release, namesFile)) {
			if name := strings.TrimSpace(line); !present[name] {
				t.Errorf("gone or changed: %s", name)
			}
		}
	})
}

func TestRecordNames(t *testing.T) {
	path := filepath.Join(recording(t), namesFile)
	lines := slices.Sorted(maps.Keys(presentNames(t)))
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// names is a set of lines, each with one thing that others may rely on.
type names map[string]bool

func (n names) add(words ...any) { n[strings.Join(strings.Fields(fmt.Sprintln(words...)), " ")] = true }

func presentNames(t *testing.T) names {
	n := names{}
	n.addCommand(newRootCommand())
	n.addFields("config ", "toml", reflect.TypeFor[config.Config]())
	// The kit writes these two as files, for other programs to read.
	n.addFields("conformance Report.", "json", reflect.TypeFor[conformance.Report]())
	n.addFields("conformance Setup.", "json", reflect.TypeFor[setup.Setup]())
	n.addRoutes(decode[openAPI](t, fileText(t, "../../host/internal/server/openapi.json")))
	n.addSchema("abi", new(decode[jsonschema.Schema](t, fileText(t, "../../docs/abi.schema.json"))))

	w := newWorkspace(t, "")
	w.write("stock.wasm", string(plugins.Stock()))
	for _, p := range decode[api.PluginList](t, w.run("plugin", "inspect", "stock.wasm", "--json")).Plugins {
		n.add("plugin", p.Kind, p.Name)
		if p.ConfigSchema != "" {
			n.addSchema("plugin "+p.Kind+" "+p.Name+" config", new(decode[jsonschema.Schema](t, p.ConfigSchema)))
		}
	}
	return n
}

func (n names) addCommand(cmd *cobra.Command) {
	n.add("command", cmd.CommandPath())
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			n.add("command", cmd.CommandPath(), "--"+f.Name, f.Value.Type())
			if f.Shorthand != "" {
				n.add("command", cmd.CommandPath(), "-"+f.Shorthand, "is --"+f.Name)
			}
		})
	}
	for _, sub := range cmd.Commands() {
		n.addCommand(sub)
	}
}

// addFields adds a struct's fields at every depth, by the names in their tag.
func (n names) addFields(prefix, tag string, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		n.addFields(prefix, tag, t.Elem())
	case reflect.Map:
		n.addFields(prefix+"*.", tag, t.Elem())
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(f.Tag.Get(tag), ","); name != "" && name != "-" {
				n.add(prefix+name, "is", f.Name, f.Type.Kind())
				n.addFields(prefix+name+".", tag, f.Type)
			}
		}
	}
}

func (n names) addSchema(name string, s *jsonschema.Schema) {
	if s == nil {
		return
	}
	n.add(name, s.Type, strings.Join(s.Types, " "), referent(s.Ref))
	for _, value := range s.Enum {
		n.add(name, "=", value)
	}
	if s.Const != nil {
		n.add(name, "=", *s.Const)
	}
	// An object that takes no other members is an input, so its list may not grow. Any other's may not shrink.
	if isInput := s.AdditionalProperties != nil && s.AdditionalProperties.Not != nil; isInput {
		n.add(name, "needs only", slices.Sorted(slices.Values(s.Required)))
	} else {
		for _, member := range s.Required {
			n.add(name, "always has", member)
		}
		n.addSchema(name+".*", s.AdditionalProperties)
	}
	for member, schema := range s.Properties {
		n.addSchema(name+"."+member, schema)
	}
	for def, schema := range s.Defs {
		n.addSchema(name+" "+def, schema)
	}
	for _, part := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf) {
		n.addSchema(name, part)
	}
	n.addSchema(name+"[]", s.Items)
}

// referent returns the name that ends a $ref, if there is one.
func referent(ref string) string {
	_, name := path.Split(ref)
	return name
}

type openAPI struct {
	Paths map[string]map[string]struct {
		Parameters []struct {
			Name, In string
			Required bool
			Schema   *jsonschema.Schema
		}
		RequestBody openAPIMessage
		Responses   map[string]openAPIMessage
	}
	Components struct {
		Schemas   map[string]*jsonschema.Schema
		Responses map[string]openAPIMessage
	}
}

type openAPIMessage struct {
	Headers, Content map[string]struct{ Schema *jsonschema.Schema }
}

func (n names) addRoutes(document openAPI) {
	for path, operations := range document.Paths {
		for method, op := range operations {
			route := "route " + path + " " + strings.ToUpper(method)
			var required []string
			for _, p := range op.Parameters {
				n.addSchema(route+" "+p.In+" "+p.Name, p.Schema)
				if p.Required {
					required = append(required, p.Name)
				}
			}
			n.add(route, "needs only", slices.Sorted(slices.Values(required)))
			n.addMessage(route+" body", op.RequestBody)
			for status, reply := range op.Responses {
				n.addMessage(route+" "+status, reply)
			}
		}
	}
	for name, schema := range document.Components.Schemas {
		n.addSchema("http "+name, schema)
	}
	// These say which status each code has.
	for name, refusal := range document.Components.Responses {
		n.addMessage("refusal "+name, refusal)
	}
}

func (n names) addMessage(name string, m openAPIMessage) {
	for header, value := range m.Headers {
		n.addSchema(name+" header "+header, value.Schema)
	}
	for mediaType, body := range m.Content {
		n.add(name, mediaType)
		n.addSchema(name+" "+mediaType, body.Schema)
	}
}
