// Package jsonin reads the JSON that clients send. It is strict, because two
// readers of one ambiguous text must never see two requests: duplicate members,
// invalid UTF-8 and unknown fields are errors.
package jsonin

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast/holdfast/host/api"
)

// Decode reads a JSON object into the struct that v points to.
func Decode(text []byte, maxDepth int, v any) error {
	// Windows tools write a byte-order mark, and RFC 8259 lets a reader skip it.
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := Check("the body", text, maxDepth); err != nil {
		return err
	}
	err := json.Unmarshal(text, v, json.RejectUnknownMembers(true))
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	member := wrong.JSONPointer.LastToken()
	if !errors.Is(err, json.ErrUnknownName) {
		return api.Errorf(api.CodeInvalidRequest, "the member %q must be %s", member, jsonType(wrong.GoType))
	}
	within := "the body"
	if parent := wrong.JSONPointer.Parent(); parent != "" {
		within = strconv.Quote(parent.LastToken())
	}
	return api.Errorf(api.CodeInvalidRequest, "%s has an unknown member %q; it takes %s", within, member, members(wrong.GoType))
}

// Check returns an error unless text is one JSON object, no deeper than
// maxDepth. The error calls it what.
func Check(what string, text []byte, maxDepth int) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text))
	if kind := dec.PeekKind(); kind == jsontext.KindInvalid && len(text) > 0 {
		return api.Errorf(api.CodeInvalidRequest, "%s must be a JSON object in UTF-8, with nothing before its {", what)
	} else if kind != '{' {
		return api.Errorf(api.CodeInvalidRequest, "%s must be a JSON object", what)
	}
	for {
		if _, err := dec.ReadToken(); err != nil {
			return api.Errorf(api.CodeInvalidRequest, "%s is not valid JSON: %s", what, describe(err))
		}
		if dec.StackDepth() > maxDepth {
			return api.Errorf(api.CodeTooLarge, "%s is nested more than %d deep (limits.json_depth)", what, maxDepth)
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return api.Errorf(api.CodeInvalidRequest, "%s has more text after its JSON object", what)
	}
	return nil
}

// Canonical returns one spelling for all texts of the same JSON object, and the
// names of its members. Numbers keep their digits, so that no two are taken for
// one. The text must have passed [Check].
func Canonical(text []byte) (canonical []byte, names []string, err error) {
	value := jsontext.Value(bytes.Clone(text))
	if err := value.Format(jsontext.ReorderRawObjects(true)); err != nil {
		return nil, nil, err
	}
	var object map[string]jsontext.Value
	err = json.Unmarshal(value, &object)
	return value, slices.Collect(maps.Keys(object)), err
}

// describe leaves out the library's path to the error, which it may cut short:
// a secret that is cut is no longer recognised.
func describe(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return err.Error()
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("the member %q appears twice", syntax.JSONPointer.LastToken())
	}
	return fmt.Sprintf("%v, at byte %d", syntax.Err, syntax.ByteOffset)
}

// jsonType says, in JSON's words, what a Go type is read from.
func jsonType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "an array"
	default:
		return "a whole number, without quotes"
	}
}

func members(t reflect.Type) string {
	var names []string
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
