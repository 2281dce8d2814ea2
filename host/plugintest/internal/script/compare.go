package script

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Same returns an error that shows how got differs from want, if it does.
func Same(what string, want, got any, opts ...cmp.Option) error {
	if diff := Diff(want, got, opts...); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

// Diff is cmp.Diff without the no-break spaces that it indents with at random.
func Diff(a, b any, opts ...cmp.Option) string {
	return strings.ReplaceAll(strings.TrimRight(cmp.Diff(a, b, opts...), "\n"), "\u00a0", " ")
}

// Contains returns an error unless got contains want.
func Contains(what, want, got string) error {
	if !strings.Contains(got, want) {
		return fmt.Errorf("%s does not contain %q; it is %.2000q", what, want, got)
	}
	return nil
}

// Is returns an error unless got is the same JSON value.
func (j JSON) Is(what, got string) error { return j.compare(what, got, false) }

// In is like Is, but lets got's objects have further members.
func (j JSON) In(what, got string) error { return j.compare(what, got, true) }

func (j JSON) compare(what, text string, further bool) error {
	// This reader keeps numbers as they are written, so that large ones stay exact.
	want, err := jsonschema.UnmarshalJSON(strings.NewReader(string(j)))
	if err != nil {
		return err
	}
	got, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return fmt.Errorf("%s is not JSON: %.2000q", what, text)
	}
	if further {
		dropFurther(want, got)
	}
	return Same(what+" differs", want, got, cmp.Comparer(sameNumber))
}

func sameNumber(a, b json.Number) bool {
	x, okX := new(big.Rat).SetString(string(a))
	y, okY := new(big.Rat).SetString(string(b))
	return a == b || okX && okY && x.Cmp(y) == 0
}

// dropFurther removes from got's objects the members that want's lack.
func dropFurther(want, got any) {
	switch got := got.(type) {
	case map[string]any:
		want, ok := want.(map[string]any)
		for name := range got {
			if member, wanted := want[name]; wanted {
				dropFurther(member, got[name])
			} else if ok {
				delete(got, name)
			}
		}
	case []any:
		want, _ := want.([]any)
		for i := range min(len(want), len(got)) {
			dropFurther(want[i], got[i])
		}
	}
}
