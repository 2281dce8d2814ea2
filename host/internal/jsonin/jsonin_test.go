package jsonin

import (
	"strings"
	"testing"
)

func TestCanonical(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		same bool
	}{
		{`{"a":1,"b":{"x":[1,2],"y":"é/"}}`, "{ \"b\" : {\"y\":\"\\u00e9\\/\",\"x\":[1, 2]},\r\n\"\\u0061\":1 }", true},
		{`{"a":"😀"}`, `{"a":"\ud83d\ude00"}`, true},
		{`{"n":9007199254740992}`, `{"n":9007199254740993}`, false},
		{`{"n":0.1}`, `{"n":0.10000000000000001}`, false},
		{`{"n":1e400}`, `{"n":1e401}`, false},
		{`{"n":1}`, `{"n":"1"}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
	} {
		a, _, errA := Canonical([]byte(tc.a))
		b, _, errB := Canonical([]byte(tc.b))
		if errA != nil || errB != nil || (string(a) == string(b)) != tc.same {
			t.Errorf("%s and %s became %s and %s (%v, %v)", tc.a, tc.b, a, b, errA, errB)
		}
	}
}

func TestDepthLimitIsExact(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))
	}
	if err := Check("it", nested(64), 64); err != nil {
		t.Error(err)
	}
	if Check("it", nested(65), 64) == nil {
		t.Error("65 levels passed")
	}
}

// An error may quote a whole name, which the caller redacts, but never a piece of a value.
func TestErrorsQuoteNoValue(t *testing.T) {
	const value = "open-sesame-4711"
	for _, text := range []string{`{"a":"` + value, `{"a":` + value + `}`, `{"a":"` + value + "\n\"}", `{"a":"\u` + value + `"}`, `{"a":["` + value + `"]}`} {
		var v struct {
			A string `json:"a"`
		}
		if err := Decode([]byte(text), 64, &v); err == nil || strings.Contains(err.Error(), value[:6]) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
