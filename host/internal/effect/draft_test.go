package effect_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/redact"
	"github.com/holdfast/holdfast/host/internal/schema"
)

func TestParts(t *testing.T) {
	signed := abi.Part{Kind: abi.PartText, Opaque: []byte("\xff\x00")}
	for name, tc := range map[string]struct {
		deltas []abi.Action
		want   []abi.Part
		masks  int
	}{
		"text keeps its order": {
			deltas: do(say("a"), say(secret[:2]), delta(0, addedOne), say("."), delta(1, text("d")), say("e")),
			want:   []abi.Part{text("a" + secret[:2]), addedOne, text("."), text("d"), text("e")},
		},
		"other parts are joined by index": {
			deltas: do(delta(0, opaque("a")), delta(0, toolCall("a", "", `{"n"`)), delta(1, opaque("c")), delta(0, opaque("b")), delta(0, toolCall("z", "add", ":1}"))),
			want:   []abi.Part{opaque("ab"), addedOne, opaque("c")},
		},
		"empty text needs opaque bytes": {deltas: do(say(""), delta(1, signed)), want: []abi.Part{signed}},
		"a secret across parts": {
			deltas: do(say("a "), say(secret[:9]), delta(1, text(secret[9:]))),
			want:   []abi.Part{text("a "), text(redact.Mask)}, masks: 1,
		},
		"a secret in opaque bytes": {
			deltas: do(delta(0, opaque(secret[:9])), delta(0, opaque(secret[9:])), delta(0, abi.Part{Kind: abi.PartText, Text: "a", Opaque: []byte(secret)})),
			want:   []abi.Part{text("a")}, masks: 2,
		},
		"a secret as id and name": {deltas: do(delta(0, toolCall(secret, secret, ""))), want: []abi.Part{toolCall(redact.Mask, redact.Mask, "{}")}, masks: 2},
	} {
		got := call(t, model(scripted(append(tc.deltas, finish)), nil))
		if diff := cmp.Diff(tc.want, got.Parts); diff != "" || got.masks() != tc.masks {
			t.Errorf("%s: %d masks, %v\n%s", name, got.masks(), got.err, diff)
		}
	}
}

func TestACutReplyKeepsMostOfASecretBack(t *testing.T) {
	for _, last := range []abi.Action{fail("no"), {Kind: abi.ActionFinish, Finish: &abi.Finish{Truncated: true}}} {
		got := call(t, model(scripted(do(say("It is "), say(secret[:len(secret)-1]), last)), nil))
		if !strings.HasPrefix(got.output(), "It is ") || strings.Contains(got.output(), secret[:len(secret)/2]) {
			t.Errorf("%s: %q", last.Kind, got.output())
		}
	}
}

func TestOutputDoesNotDependOnTheDeltas(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", " ", "é", "😀", secret, secret[:10], redact.Mask})
	rapid.Check(t, func(t *rapid.T) {
		whole := strings.Join(rapid.SliceOf(word).Draw(t, "words"), "")
		var steps [][]abi.Action
		for rest := whole; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "length")
			steps, rest = append(steps, do(delta(rapid.IntRange(0, 1).Draw(t, "index"), text(rest[:n])), pause)), rest[n:]
		}
		got := call(t, model(scripted(append(steps, do(finish))...), nil))
		if want, masks := redactor.Text(whole); got.err != nil || got.output() != want || got.masks() != masks {
			t.Fatalf("got %+v, want %q with %d masks", got, want, masks)
		}
	})
}

func TestCallIDsAreMinted(t *testing.T) {
	var deltas []abi.Action
	for i, id := range []string{"a", "", "a", ""} {
		deltas = append(deltas, delta(i, toolCall(id, "now", "")))
	}
	got := call(t, model(scripted(append(deltas, finish)), nil))
	ids := map[string]bool{}
	for _, p := range got.Parts {
		ids[p.CallID] = true
	}
	if len(ids) != 4 || ids[""] || got.Parts[0].CallID != "a" {
		t.Errorf("got %+v", got.Parts)
	}
}

func TestRejectedCalls(t *testing.T) {
	needsN, err := schema.Compile(`{"required":["n"]}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ name, arguments, kept, words string }{
		{"add", ` {"n": [[[12345678901234567890]]]} `, ` {"n": [[[12345678901234567890]]]} `, ""},
		{"now", " \n", "{}", ""},
		{"sub", `{"n":1}`, `{"n":1}`, `no tool named "sub"; the tools are: add, now`},
		{strings.Repeat("s", 5000), `nonsense`, "{}", "the tools are: add, now"},
		{"add", `[1]`, "{}", "not a JSON object"},
		{"add", `null`, "{}", "not a JSON object"},
		{"add", `{"n":`, "{}", "not a valid JSON object"},
		{"add", `{"n":1}{"n":1}`, "{}", "after the end"},
		{"add", `{"n":1,"\u006e":2}`, "{}", "duplicate"},
		{"add", `{"n":[[[[1]]]]}`, "{}", "limits.json_depth (4)"},
		{"add", `{"m":1}`, `{"m":1}`, "missing property 'n'"},
	} {
		c := new(record).modelCall()
		c.Schemas = map[string]*schema.Schema{"add": needsN}
		got, err := model(scripted(do(delta(0, toolCall("a", tc.name, tc.arguments)), finish)), nil).Call(t.Context(), c)
		if why, rejected := got.Rejected["a"]; err != nil || got.Parts[0].Text != tc.kept || rejected != (tc.words != "") || !strings.Contains(why, tc.words) {
			t.Errorf("%s: got %+v, %v", tc.arguments, got, err)
		}
	}
}
