package abi

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
)

type message interface {
	msgp.Marshaler
	msgp.Unmarshaler
}

// eachMessage runs a test on the four top-level messages, with every field set
// at every depth, and on an empty one of the same type.
func eachMessage(t *testing.T, test func(t *testing.T, full, empty message)) {
	for _, typ := range []reflect.Type{
		reflect.TypeFor[Request](), reflect.TypeFor[Reply](),
		reflect.TypeFor[HostRequest](), reflect.TypeFor[HostReply](),
	} {
		t.Run(typ.Name(), func(t *testing.T) {
			full := reflect.New(typ)
			fill(full.Elem(), new(int))
			test(t, full.Interface().(message), reflect.New(typ).Interface().(message))
		})
	}
}

func fill(v reflect.Value, n *int) {
	*n++
	switch {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, n)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), n)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), n)
		fill(v.Index(1), n)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(*n))
	case v.CanUint():
		v.SetUint(uint64(*n))
	default:
		v.SetString(fmt.Sprint("text ", *n))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// This also fails if a field was added without "go generate ./abi".
func TestBothEncodingsHaveTheSameFields(t *testing.T) {
	eachMessage(t, func(t *testing.T, full, _ message) {
		packed, err := full.MarshalMsg(nil)
		must(t, err)
		tree, _, err := msgp.ReadIntfBytes(packed)
		must(t, err)

		var views [2]any
		for i, source := range []any{full, tree} {
			text, err := json.Marshal(source)
			must(t, err)
			must(t, json.Unmarshal(text, &views[i]))
		}
		if diff := cmp.Diff(views[0], views[1]); diff != "" {
			t.Errorf("(-JSON +MessagePack)\n%s", diff)
		}
	})
}

func TestUnknownFieldsAreIgnoredAtEveryDepth(t *testing.T) {
	var extend func(tree any)
	extend = func(tree any) {
		switch tree := tree.(type) {
		case map[string]any:
			for _, child := range tree {
				extend(child)
			}
			tree["new"] = map[string]any{"kind": []any{1.5, nil}}
		case []any:
			for _, child := range tree {
				extend(child)
			}
		}
	}
	eachMessage(t, func(t *testing.T, full, got message) {
		packed, err := full.MarshalMsg(nil)
		must(t, err)
		tree, _, err := msgp.ReadIntfBytes(packed)
		must(t, err)
		extend(tree)
		packed, err = msgp.AppendIntf(nil, tree)
		must(t, err)

		_, err = got.UnmarshalMsg(packed)
		must(t, err)
		clear(packed) // Both sides reuse their buffers.
		if diff := cmp.Diff(full, got); diff != "" {
			t.Errorf("(-sent +received)\n%s", diff)
		}
	})
}

func TestReplyAnswersTheOpNamedLikeItsField(t *testing.T) {
	for field := range reflect.TypeFor[Reply]().Fields() {
		var reply Reply
		fill(reflect.ValueOf(&reply).Elem().FieldByIndex(field.Index), new(int))
		for other := range reflect.TypeFor[Reply]().Fields() {
			name, _, _ := strings.Cut(other.Tag.Get("json"), ",")
			want := other.Name == field.Name && name != "error"
			if got := reply.Answers(Op(name)); got != want {
				t.Errorf("a reply with %s: Answers(%q) = %v", field.Name, name, got)
			}
		}
	}
}
