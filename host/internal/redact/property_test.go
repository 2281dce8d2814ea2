package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"
)

func joined(pieces []string, least, most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), least, most),
		func(parts []string) string { return strings.Join(parts, "") })
}

// Few letters, and many that look like escapes, make secrets overlap and readings differ.
var awkward = []string{"a", "a", "b", "n", "u", "4", "1", "%", "%41", `\`, `"`, "/", "+", " ", "\n", "é", "😀", "[", "]"}

func drawSecrets(t *rapid.T) []string {
	secret := rapid.Map(joined(awkward, MinLength, 14), func(s string) string {
		return strings.TrimSpace(s) + strings.Repeat("a", max(0, MinLength-len(strings.TrimSpace(s))))
	})
	return rapid.SliceOfN(secret, 1, 4).Draw(t, "secrets")
}

func percentSome(t *rapid.T, s string) string {
	var out strings.Builder
	for _, b := range []byte(s) {
		switch how := rapid.IntRange(0, 3).Draw(t, "percent"); {
		case how == 1:
			fmt.Fprintf(&out, "%%%02x", b)
		case how == 2:
			fmt.Fprintf(&out, "%%%02X", b)
		case how == 3 && b == ' ':
			out.WriteByte('+')
		default:
			out.WriteByte(b)
		}
	}
	return out.String()
}

// escapeSome spells s as the inside of a JSON string.
func escapeSome(t *rapid.T, s string) string {
	var out strings.Builder
	for _, r := range s {
		switch how := rapid.IntRange(0, 5).Draw(t, "escape"); {
		case how >= 4:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, []string{`\u%04x`, `\u%04X`}[how-4], unit)
			}
		case how == 3 && r == '/':
			out.WriteString(`\/`)
		default:
			q := quote(string(r))
			out.WriteString(q[1 : len(q)-1])
		}
	}
	return out.String()
}

// spell returns a form of the secret, every byte of which must be masked.
func spell(t *rapid.T, secret string) string {
	s := rapid.SampledFrom([]string{
		secret, secret, secret,
		hex.EncodeToString([]byte(secret)),
		strings.ToUpper(hex.EncodeToString([]byte(secret))),
		base64.StdEncoding.EncodeToString([]byte(secret))[:len(secret)*8/6],
		base64.URLEncoding.EncodeToString([]byte(secret))[:len(secret)*8/6],
	}).Draw(t, "form")
	if rapid.Bool().Draw(t, "percent-encoded") {
		return percentSome(t, s)
	}
	for range rapid.IntRange(0, maxLayers).Draw(t, "layers") {
		s = escapeSome(t, s)
	}
	return s
}

// drawText mixes secrets, shapes and pieces of both.
func drawText(t *rapid.T, secrets []string) string {
	pieces := append([]string{
		Mask, Mask[:4], Mask[4:], "ghp_" + body(36), "sk-ant-", "sk-", "AKIA", body(16), body(48), "x://", "u:", "@", "-",
		"ghs_1_eyJ" + body(8), "." + body(16), "glpat-" + body(27), ".01", ".123456789", "ABSK" + body(109), ",", "80", "，",
		header, footer, header + "\n" + body(64), `\n`, `\\`, `\u00`, "%2", "%5C", strings.Repeat(".", 120), strings.Repeat(" ", 300),
	}, awkward...)
	var text strings.Builder
	for range rapid.IntRange(0, 8).Draw(t, "parts") {
		text.WriteString(joined(pieces, 0, 6).Draw(t, "filler"))
		s := spell(t, rapid.SampledFrom(secrets).Draw(t, "secret"))
		switch i := rapid.IntRange(0, len(s)).Draw(t, "cut"); rapid.IntRange(0, 4).Draw(t, "how") {
		case 0:
			text.WriteString(s)
		case 1:
			text.WriteString(s[:i])
		case 2:
			text.WriteString(s[i:])
		case 3:
			text.WriteString(s[:i] + "\n" + s[i:])
		}
	}
	return strings.ToValidUTF8(text.String(), "")
}

func TestPropertyNoLeak(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := drawSecrets(t)
		before, after := joined(awkward, 0, 4).Draw(t, "before"), joined(awkward, 0, 4).Draw(t, "after")
		form := spell(t, secrets[0])
		r, text := New(secrets), before+form+after
		spans := r.find(text, r.known, false)
		if !slices.ContainsFunc(spans, func(sp span) bool { return sp.start <= len(before) && sp.end >= len(before+form) }) {
			t.Fatalf("spans %v of %q do not cover %q", spans, text, form)
		}
		if got, _ := r.Text(text); !r.Contains([]byte(text)) || r.Contains([]byte(got)) {
			t.Fatalf("Contains is wrong about %q or %q", text, got)
		}
	})
}

// withoutFilter returns a redactor whose automaton reads every offset.
func withoutFilter(secrets []string) *Redactor {
	r, everything := New(secrets), bloom{math.MaxUint64}
	r.known.filter = filter{prefixes: everything, cores: everything}
	return r
}

func TestPropertyFilterChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := append(drawSecrets(t), canary, "plain-and-simple")
		text := drawText(t, secrets)
		want, wantMasks := withoutFilter(secrets).Text(text)
		if got, n := New(secrets).Text(text); got != want || n != wantMasks {
			t.Fatalf("%q became %q, %d; without the filter it is %q, %d", text, got, n, want, wantMasks)
		}
	})
}

func TestPropertySplitInvariance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := drawSecrets(t)
		r, text := New(secrets), drawText(t, secrets)
		want, wantMasks := r.Text(text)
		most := rapid.SampledFrom([]int{1, 5, 200}).Draw(t, "longest chunk")
		s := r.Stream()
		var got strings.Builder
		masks := 0
		for rest := text; rest != ""; {
			size := rapid.IntRange(1, min(most, len(rest))).Draw(t, "size")
			out, n := s.Write(rest[:size])
			if !utf8.ValidString(out) {
				t.Fatalf("released half a character: %q", out)
			}
			got.WriteString(out)
			rest, masks = rest[size:], masks+n
		}
		if out, n := s.End(); got.String()+out != want || masks+n != wantMasks {
			t.Fatalf("%q streamed as %q, %d; whole it is %q, %d", text, got.String()+out, masks+n, want, wantMasks)
		}
	})
}

func TestPropertyIdempotence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := append(drawSecrets(t), rapid.SampledFrom([]string{canary, "REDACTED", Mask, "ACTED]aaa", "aaa[REDAC", body(16)}).Draw(t, "extra"))
		r := New(secrets)
		once, _ := r.Text(drawText(t, secrets))
		if twice, n := r.Text(once); twice != once || n != 0 {
			t.Fatalf("%q became %q, %d", once, twice, n)
		}
	})
}

// Shapes made of several pieces seldom come about in drawText.
func TestPropertyShapesInPieces(t *testing.T) {
	urls := joined([]string{"x://u:", "x://", ":", "@", "@", "a", "a.b", "80", "1.2", "$PORT", ",", ";", "*", "，", "或", "é", "\xe6", "@sha256:", "[", Mask}, 1, 14)
	keys := joined([]string{"ghs_1_eyJ", "glpat-", "ABSK", body(16), body(48), "." + body(16), ".01", ".123456789", ".", "/", "-", "[", Mask}, 1, 10)
	lines := joined([]string{header, header, footer, body(64), body(16), "\n", `\`, ".", strings.Repeat(" ", 70), Mask}, 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range []string{"x://u" + urls.Draw(t, "url"), keys.Draw(t, "key")} {
			at := rapid.IntRange(0, len(text)).Draw(t, "secret")
			r := New([]string{text[at:min(len(text), at+MinLength)]})
			once, masks := r.Text(text)
			if got, n := streamed(r, bytewise(text)...); got != once || n != masks {
				t.Fatalf("%q streamed as %q, %d; whole it is %q, %d", text, got, n, once, masks)
			}
			if twice, n := r.Text(once); twice != once || n != 0 {
				t.Fatalf("%q became %q and then %q", text, once, twice)
			}
		}

		r, in := New(nil), rapid.SliceOfN(lines, 1, 6).Draw(t, "lines")
		doc, _ := json.Marshal(in)
		once, _ := r.JSON(string(doc))
		var out []string
		if err := json.Unmarshal([]byte(once), &out); err != nil || len(out) != len(in) {
			t.Fatalf("%s became %s: %v", doc, once, err)
		}
		if _, n := r.Text(strings.Join(out, "\n")); n != 0 {
			t.Fatalf("%s became %s, which holds a key", doc, once)
		}
		if twice, n := r.JSON(once); twice != once || n != 0 {
			t.Fatalf("%s became %s and then %s", doc, once, twice)
		}
	})
}

func TestPropertyJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := drawSecrets(t)
		r := New(secrets)
		name, value := escapeSome(t, secrets[0]), escapeSome(t, drawText(t, secrets))
		doc := `{"` + name + `":["` + value + `"],"` + Mask + `":[]}`
		echoed, _ := r.Echoes([]byte(doc))
		got, _ := r.JSON(doc)
		for _, out := range []string{got, string(echoed)} {
			var members map[string][]string
			if err := json.Unmarshal([]byte(out), &members); err != nil || len(members) != 2 || !jsontext.Value(out).IsValid() {
				t.Fatalf("%s became %s: %v", doc, out, err)
			}
		}
		for _, secret := range secrets {
			if strings.Contains(strings.ReplaceAll(unescape(got), Mask, "\x00"), secret) && !strings.Contains(secret, `"`) {
				t.Fatalf("%s still holds %q", got, secret)
			}
		}
		if again, n := r.JSON(got); again != got || n != 0 {
			t.Fatalf("%s became %s on a second pass", got, again)
		}
	})
}
