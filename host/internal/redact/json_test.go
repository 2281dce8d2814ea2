package redact

import (
	"strings"
	"testing"
)

// fill puts a mask for each § and a vendor's key, less its first letter, for each ¶.
var fill = strings.NewReplacer("§", Mask, "¶", "hp_"+body(36), "HEADER", header).Replace

func TestJSON(t *testing.T) {
	r := New([]string{"abcdefgh", "ijklmnop", "12345678", "nopqrstu", `{"id":7,"key":"k"}`})
	for _, c := range []struct {
		in, want string
		masks    int
	}{
		{` { "a" : [1.0e+2, "\u0041\/\ud800", null], "a": "same", "b": "same" } `, "", 0},
		{`{"a": "\u00e9 \u0061bcdefgh\/"}`, `{"a": "\u00e9 §\/"}`, 1},
		{`"{\"k\":\"\\u0061bcdefgh\"}"`, `"{\"k\":\"§\"}"`, 1},
		{`[-0.123456789e5, 1234567, 8]`, `["§", 1234567, 8]`, 1},
		{`12345678`, `"§"`, 1},
		{`["\nopqrstu", "\u1234567890"]`, `["§", "§90"]`, 2},
		{`["\ud83d\ude00\n\u0067¶\t"]`, `["\ud83d\ude00\n§\t"]`, 1},
		{`["HEADER\n` + body(64) + `", "` + body(64) + `"]`, `["§", "§"]`, 2},
		{`["HEADER","` + body(64) + `","AQ==","` + footer + `","` + body(64) + `"]`, `["§","§","§","§","` + body(64) + `"]`, 4},
		{`{"source": ["k = '''HEADER\n", "\/` + body(63) + `\n", "", "` + footer + `'''\n"]}`, `{"source": ["k = '''§", "§", "", "§'''\n"]}`, 3},
		{`[{"n":1,"s":"HEADER"},{"n":2,"s":"` + body(64) + `"},{"n":3,"s":"ok"}]`, `[{"n":1,"s":"§"},{"n":2,"s":"§"},{"n":3,"s":"ok"}]`, 2},
		{`["HEADER",` + strings.Repeat(" ", 200) + `"` + body(16) + `"]`, `["§",` + strings.Repeat(" ", 200) + `"§"]`, 2},
		{`["\u002d` + header[1:] + `","` + body(64) + `"]`, `["§","§"]`, 2},
		{`{"starts":"HEADER","reader":"parsePrivateKey"}`, "", 0},
		{`["HEADER","...","` + footer + `","` + body(64) + `"]`, "", 0},
		{`{"abcdefgh":1,"ijklmnop":{"abcdefgh":2}}`, `{"§":1,"§#2":{"§":2}}`, 3},
		{`{"abcdefgh":1,"\u005bREDACTED]":2,"§#2":3}`, `{"§#3":1,"\u005bREDACTED]":2,"§#2":3}`, 1},
		{`[{"id":7,"key":"k"},"k"]`, `[{"§":"§","§#2":"§"},"k"]`, 4},
		{`{"cut": "abcdefgh g¶`, `{"cut": "§ §`, 2},
	} {
		in, want := fill(c.in), fill(c.want)
		if want == "" {
			want = in
		}
		if got, n := r.JSON(in); got != want || n != c.masks {
			t.Errorf("JSON(%s) = %s, %d; want %s, %d", in, got, n, want, c.masks)
		}
	}
	if _, n := r.WithoutShapes().JSON(fill(`["\ng¶","HEADER","` + body(64) + `"]`)); n != 0 {
		t.Error("a shape was masked with shapes off")
	}
}

func TestEchoes(t *testing.T) {
	r := New([]string{canary, "12345678", "nopqrstu", "abcdefgh", "<</abcdefgh/>>", "ABCDEFGHIJ", "EFGHIJKLMN"})
	for _, c := range [][2]string{
		{"Bearer " + canary, "Bearer §"},
		{`{"text":` + quote(canary) + `}`, `{"text":"§"}`},
		{`{"id":12345678}`, `{"id":"§"}`},
		{`{"text":"\nopqrstu"}`, `{"text":"§"}`},
		{`data: {"text":"\nopqrstu`, `data: {"text":"§`},
		{`{"text":"g¶"}`, ""},

		// These may go on in another frame.
		{`{"text":"abcdefgh"}`, ""},
		{`{"text":"is <<\/abcdefgh\/"}`, ""},
		{`{"text":"is <</abcdefgh\\"}`, ""},
		{`{"text":"/abcdefgh/>> it is"}`, ""},
		{`{"text":"is ABCDEFGHIJK"}`, ""},
		{`{"text":"EFGHIJKLMN it is"}`, ""},

		// These cannot.
		{`{"text":"<</abcdefgh/>>"}`, `{"text":"§"}`},
		{`{"text":"is abcdefgh"}`, `{"text":"is §"}`},
		{`{"text":"abcdefgh."}`, `{"text":"§."}`},
		{`{"text":"ABCDEFGHIJ."}`, `{"text":"§."}`},
	} {
		in, want := fill(c[0]), fill(c[1])
		if want == "" {
			want = in
		}
		if got, n := r.Echoes([]byte(in)); string(got) != want || n != strings.Count(want, Mask) {
			t.Errorf("Echoes(%s) = %s, %d; want %s", in, got, n, want)
		}
	}
}

func TestEchoesDoNotSpoilTheStream(t *testing.T) {
	const long = `one/"two"/abcdefgh/three`
	r := New([]string{long, "abcdefgh", `one/"two"`})
	for i := range len(long) {
		for j := i; j < len(long); j++ {
			var deltas []string
			for _, delta := range []string{"(" + long[:i], long[i:j], long[j:] + ")"} {
				frame, _ := r.Echoes([]byte(quote(delta)))
				deltas = append(deltas, unescape(string(frame[1:len(frame)-1])))
			}
			if got, _ := streamed(r, deltas...); got != "("+Mask+")" {
				t.Fatalf("%q gave %q", deltas, got)
			}
		}
	}
}
