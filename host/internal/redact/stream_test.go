package redact

import (
	"strings"
	"testing"
)

func TestWriteHoldsBackLittle(t *testing.T) {
	for in, want := range map[string]string{
		"Hello, world.":              "Hello, world.",
		"see http://example.org":     "see http://example.org",
		"tasks":                      "tasks",
		"caf\xc3":                    "caf",
		"it is " + canary[:9]:        "it is ",
		"it is " + canary[:9] + "!":  "it is " + canary[:9] + "!",
		"it is " + canary:            "it is " + Mask,
		"it is " + canary + "\n":     "it is " + Mask + "\n",
		"it is %6":                   "it is ",
		"use ghp_" + body(36):        "use ",
		"http://web:80,bob":          "http://web:80,bob",
		"pg://user:pw":               "pg://user:",
		"key " + header:              "key ",
		header + "\n" + body(64):     Mask,
		header + prose(200) + "end.": header + prose(200) + "end.",
	} {
		if got, _ := New([]string{canary}).Stream().Write(in); got != want {
			t.Errorf("Write(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestAbort(t *testing.T) {
	for in, want := range map[string]string{
		"it is " + canary[:len(canary)-1]:  "it is " + Mask,
		"it is " + canary[:4]:              "it is " + Mask,
		"it is " + canary[:3]:              "it is " + canary[:3],
		"it is " + canary[:9] + `\u00`:     "it is " + Mask,
		"it is 63616e61":                   "it is " + Mask,
		"it is " + canary:                  "it is " + Mask,
		"use ghp_" + body(30):              "use " + Mask,
		"use ghp_" + body(36):              "use " + Mask,
		"ghs_1_eyJ" + body(33) + ".eyJ":    Mask,
		"http://localhost:8080，或":          "http://localhost:8080，或",
		"use sk-learn":                     "use sk-learn",
		"pg://user:" + "hunter":            "pg://user:" + Mask,
		"pg://user:" + "hunter@db":         "pg://user:" + Mask + "@db",
		"http://localhost:8080":            "http://localhost:8080",
		"key " + header + "\nMII":          "key " + Mask,
		header + "\n" + body(64) + "\nMII": Mask,
		"caf\xc3":                          "caf",
		"":                                 "",
	} {
		// One stream serves both, as it must be ready again after Abort.
		s := New([]string{canary}).Stream()
		for _, chunks := range [][]string{{in}, bytewise(in)} {
			got, masks := write(s, chunks...)
			if rest, n := s.Abort(); got+rest != want || masks+n != strings.Count(want, Mask) {
				t.Errorf("%q cut short gave %q, %d; want %q", chunks, got+rest, masks+n, want)
			}
		}
	}
}

func TestStreamStateStaysSmall(t *testing.T) {
	r := New([]string{canary, strings.Repeat("a", 100) + "b", strings.Repeat("c", 100)})
	for _, unit := range []string{"word ", "a", "%61", "c", `\`, canary, body(64) + "\n", header, "://u:"} {
		s := r.Stream()
		for _, chunk := range bytewise(header + strings.Repeat(unit, 20000/len(unit))) {
			s.Write(chunk)
			if text, threads, spans := s.text.Len(), len(s.scanner.secrets.threads), len(s.scanner.found); text > 2000 || threads > 16 || spans > 16 {
				t.Fatalf("repeating %q keeps %d bytes, %d threads and %d spans", unit, text, threads, spans)
			}
		}
	}
}
