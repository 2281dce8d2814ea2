package subject

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"

	"github.com/holdfast/holdfast/abi"
)

func TestIsCredential(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "X-Api-Key api_key apiKey x-goog-api-key token access_token X-Auth-Token client_secret Cookie Ocp-Apim-Subscription-Key password",
		false: "max_tokens page_token stop_token Idempotency-Key key cache_key anthropic-version secretary",
	} {
		for name := range strings.FieldsSeq(names) {
			if isCredential(name) != want {
				t.Errorf("isCredential(%q) is %t", name, !want)
			}
		}
	}
}

func TestCredentialIn(t *testing.T) {
	for schema, want := range map[string]string{
		``:                                   "",
		`{"properties": {"api_key": false}}`: "",
		`{"description": "not your api_key", "required": ["token"]}`: "",
		`{"properties": {"pin": {"format": "password"}}}`:            "pin",
		`{"anyOf": [{}, {"items": {"properties": {"token": {}}}}]}`:  "token",
	} {
		if got := CredentialIn(schema); got != want {
			t.Errorf("in %s: got %q, want %q", schema, got, want)
		}
	}
}

func TestExample(t *testing.T) {
	for schema, want := range map[string]string{
		``: `{}`,
		`{"required": ["a"], "examples": [{"a": 7}]}`:      `{"a": 7}`,
		`{"required": ["a.\"b"], "properties": {"c": {}}}`: `{"a.\"b":"test"}`,
		`{"required": ["a", "b", "c", "d", "e", "f"], "properties": {
			"a": {"default": 2, "enum": [1, 2]}, "b": {"enum": ["x"]}, "c": {"type": ["integer", "null"], "minimum": 5},
			"d": {"type": "array", "minItems": 1, "items": {"type": "boolean"}}, "e": {"type": "object", "required": ["g"]},
			"f": {"examples": ["eu-1"]}}}`: `{"a":2,"b":"x","c":5,"d":[true],"e":{"g":"test"},"f":"eu-1"}`,
	} {
		if got := Example(schema); got != want {
			t.Errorf("of %s: got %s, want %s", schema, got, want)
		}
	}
}

func TestANewerHostOnlyAddsFields(t *testing.T) {
	var host NewerHost
	host.On.Store(true)
	want := abi.Request{Op: abi.OpCommit, Commit: &abi.Commit{Txns: []abi.Txn{{Checks: []abi.Check{{Key: []byte{0x81}, Version: 1 << 63}}}, {}}}}
	encoded, err := want.MarshalMsg(nil)
	if err != nil {
		t.Fatal(err)
	}
	widened := host.Rewrite(encoded)
	var got abi.Request
	if rest, err := got.UnmarshalMsg(widened); err != nil || len(rest) > 0 || !cmp.Equal(want, got) {
		t.Errorf("got %v and %s", err, cmp.Diff(want, got))
	}
	if n := strings.Count(string(widened), string(msgp.AppendString(nil, newField))); n != 5 {
		t.Errorf("%d of 5 maps have the field", n)
	}

	const added = `"` + newField + `":[{"a":1.5},null]`
	if got, want := string(host.Rewrite([]byte(`{"a":[{},"{"]}`))), `{`+added+`,"a":[{`+added+`},"{"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
