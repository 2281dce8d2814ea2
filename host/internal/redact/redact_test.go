package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"sync"
	"testing"
)

func inside(s string) string {
	q := quote(s)
	return q[1 : len(q)-1]
}

func TestKnownForms(t *testing.T) {
	const odd = `pä"ss\n/😀<%41>` + "\tword"
	for _, secret := range []string{canary, odd} {
		r := New([]string{secret})
		for _, form := range []string{
			secret,
			hex.EncodeToString([]byte(secret)),
			strings.ToUpper(hex.EncodeToString([]byte(secret))),
			url.QueryEscape(secret),
			url.PathEscape(secret),
			url.QueryEscape(url.QueryEscape(secret)),
			url.QueryEscape(inside(secret)),
			inside(secret),
			inside(inside(secret)),
			inside(inside(url.PathEscape(secret))),
			strings.NewReplacer("/", `\/`, "😀", `\ud83d\uDE00`).Replace(inside(secret)),
		} {
			check(t, r, "key="+form+";", "key="+Mask+";")
			// What comes before may seem to start an escape.
			check(t, r, `100%`+form+` C:\`+form, `100%`+Mask+` C:\`+Mask)
			if !r.Contains([]byte("x" + form)) {
				t.Errorf("Contains misses %q", form)
			}
		}
	}
}

func TestBase64LeavesOnlyItsEdges(t *testing.T) {
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for extra := range 3 {
			secret := canary + "???"[:extra]
			for lead := range 6 {
				text := enc.EncodeToString([]byte("user::"[:lead] + secret + " tail"))
				firstBit, lastBit := 8*lead, 8*(lead+len(secret))
				check(t, New([]string{secret}), text, text[:(firstBit+5)/6]+Mask+text[lastBit/6:])
			}
		}
	}
}

func TestWrappedBase64(t *testing.T) {
	secret := random(seeded(), urlSafe, 90)
	text := base64.StdEncoding.EncodeToString([]byte(secret))
	for _, lineBreak := range []string{"\n", "\r\n", `\n`} {
		check(t, New([]string{secret}), text[:76]+lineBreak+text[76:]+lineBreak, Mask+lineBreak)
	}
}

// In an encoded file, a line may end anywhere in a secret.
func TestWrappedNearTheStart(t *testing.T) {
	const secret = "ab>cd?" + canary // its base64 has a + early on
	r := New([]string{secret})
	line := body(wrappedLine)
	for _, form := range []string{base64.StdEncoding.EncodeToString([]byte(secret))[:len(secret)*8/6], hex.EncodeToString([]byte(secret))} {
		for _, lineBreak := range []string{"\n", "\r\n", `\n`, `\r\n`, "%0A"} {
			for n := 1; n < MinLength; n++ {
				wrapped := form[:n] + lineBreak + form[n:]
				check(t, r, "$ "+line[n:]+wrapped+"==", "$ "+line[n:]+Mask+"==")
				check(t, r, "$ "+wrapped, "$ "+wrapped)
			}
		}
	}
}

func TestKnownSecrets(t *testing.T) {
	for _, c := range []struct {
		name     string
		secrets  []string
		in, want string
	}{
		{"too short", []string{"1234567", ""}, "1234567", "1234567"},
		{"just long enough", []string{"12345678"}, "0123456789", "0" + Mask + "9"},
		{"longest first", []string{"abcdefgh", "abcdefgh1234"}, "abcdefgh1234 abcdefgh12", Mask + " " + Mask + "12"},
		{"one inside another", []string{"abcdefgh", "12abcdefgh34"}, "12abcdefgh34 12abcdefgh3", Mask + " 12" + Mask + "3"},
		{"overlap", []string{"abcdefgh", "h1234567"}, "(abcdefgh1234567)", "(" + Mask + ")"},
		{"with itself", []string{"abababab"}, "abababababa", Mask + "a"},
		{"in a row", []string{"abcdefgh"}, "abcdefghabcdefgh", Mask + Mask},
		{"near miss", []string{canary}, canary[1:] + canary[:len(canary)-1], canary[1:] + canary[:len(canary)-1]},
		{"padded", []string{" abcdefgh\n"}, "abcdefgh", Mask},
		{"not UTF-8", []string{"abc\xff\xfedefgh"}, "\xffabc%FF\xfedefgh\xc3", "\xff" + Mask + "\xc3"},
		{"starts inside a character", []string{"\xa9abcdefg"}, `\u00e9abcdefg`, Mask},
		{"the mask's word", []string{"REDACTED"}, "REDACTED " + Mask, Mask + " " + Mask},
		{"made by a mask", []string{"abcdefgh", "ED]12345"}, "abcdefgh12345", Mask + "12345"},
		{"finished by a mask", []string{"abcdefgh", "1234[RED"}, "1234abcdefgh", "1234" + Mask},
		{"a mask brings a header nearer", []string{strings.Repeat("x.", 80)}, header + strings.Repeat("x.", 80) + body(64), header + Mask + body(64)},
		{"over a line break in another", []string{"12345678Z", "78abcdefgh"}, "12345678\nabcdefgh", "123456" + Mask},
		{"start of a key", []string{"ghp_" + body(8)}, "ghp_" + body(36), Mask},
		{"an escape's last digits start another", []string{"4aaaaaaa", "34zzzzzz"}, `\u0034aaaaaaa`, Mask},
	} {
		t.Run(c.name, func(t *testing.T) { check(t, New(c.secrets), c.in, c.want) })
	}
}

func TestTooManyReadingsAreMasked(t *testing.T) {
	secret := "+" + random(seeded(), "+ ", 200) + "b"
	r := New([]string{secret, canary})
	check(t, r, "("+secret+")", "("+Mask+")")

	s := r.Stream()
	for range 300 {
		s.Write("+")
		if n := len(s.scanner.secrets.threads); n > maxThreads {
			t.Fatalf("follows %d readings", n)
		}
	}
	got, _ := r.Text("(" + url.QueryEscape(secret) + ")" + canary)
	if !strings.HasPrefix(got, "("+Mask) || !strings.HasSuffix(got, ")"+Mask) || strings.Count(got, "+") > 2*maxThreads {
		t.Fatalf("got %q", got)
	}
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	r, rng := New(manySecrets(1000)), seeded()
	texts := []string{prose(1 << 16), quote(prose(1 << 16))}
	for range 200 {
		texts = append(texts, random(rng, urlSafe, 1024), random(rng, digits+lowerCase+upperCase+"+/", 1024))
	}
	// Chance puts every prefix into some random string, so put each there.
	for _, shape := range keyShapes {
		key := shape[:1].sample(shortest)
		texts = append(texts, key+random(rng, urlSafe, 1000), random(rng, urlSafe, 1000)+key, "a-"+key+"_"+key)
	}
	for _, text := range texts {
		if got, n := r.Text(text); got != text || n != 0 || r.Contains([]byte(text)) {
			t.Fatalf("%.1100q became %.1100q", text, got)
		}
		if got, _ := streamed(r, text[:len(text)/7], text[len(text)/7:]); got != text {
			t.Fatalf("%.1100q streamed as %.1100q", text, got)
		}
	}
}

func TestTextDoesNotAllocate(t *testing.T) {
	r, text := New(append(manySecrets(100), canary)), quote(prose(4096))+" %41 sk-x a://b:1 "+header+canary[:12]
	// Take the best run, since under the race detector a pool forgets at random.
	least := 1.0
	for range 20 {
		least = min(least, testing.AllocsPerRun(1, func() { r.Text(text) }))
	}
	if least != 0 {
		t.Fatal("Text allocates when it masks nothing")
	}
}

func TestConcurrentUse(t *testing.T) {
	r := New([]string{canary})
	var wg sync.WaitGroup
	for _, r := range []*Redactor{r, r, r.WithoutShapes(), r.WithoutShapes()} {
		wg.Go(func() {
			for range 200 {
				if got, _ := r.Text("a " + url.QueryEscape(canary)); got != "a "+Mask {
					t.Errorf("got %q", got)
				}
				if got, _ := r.Echoes([]byte(canary)); !bytes.Equal(got, []byte(Mask)) {
					t.Errorf("got %q", got)
				}
			}
		})
	}
	wg.Wait()
}
