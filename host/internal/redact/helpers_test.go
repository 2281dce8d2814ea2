package redact

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// Test secrets are put together here, so that no file holds one whole.
const (
	canary = "canary" + "-7Qx/2m+Zr" + "?9 vL>k~"
	header = "-----BEGIN " + "PRIVATE KEY-----"
	footer = "-----END " + "PRIVATE KEY-----"
)

// TestMain fixes rapid's seed. The flag -rapid.seed overrides it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func random(rng *rand.Rand, alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(b)
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// body returns n characters that suit most vendors' keys.
func body(n int) string { return strings.Repeat("A1B2", n)[:n] }

// sample returns a key whose parts each have the size that is picked for them.
func (k keyShape) sample(size func(keyPart) int) string {
	var key strings.Builder
	for _, part := range k {
		text := body(size(part))
		if !part.body.holdsAll(text) {
			text = strings.Repeat("7", len(text))
		}
		key.WriteString(part.prefix + text)
	}
	return key.String()
}

func shortest(part keyPart) int { return part.min }

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

// write feeds chunks to s and returns what it released.
func write(s *Stream, chunks ...string) (string, int) {
	var out strings.Builder
	masks := 0
	for _, chunk := range chunks {
		text, n := s.Write(chunk)
		out.WriteString(text)
		masks += n
	}
	return out.String(), masks
}

func streamed(r *Redactor, chunks ...string) (string, int) {
	s := r.Stream()
	out, masks := write(s, chunks...)
	rest, n := s.End()
	return out + rest, masks + n
}

func bytewise(s string) []string {
	chunks := make([]string, len(s))
	for i := range chunks {
		chunks[i] = s[i : i+1]
	}
	return chunks
}

// check expects want from in: whole, at every split, byte by byte, and again from want.
func check(t *testing.T, r *Redactor, in, want string) {
	t.Helper()
	masks := strings.Count(want, Mask) - strings.Count(in, Mask)
	if got, n := r.Text(in); got != want || n != masks {
		t.Fatalf("Text(%q) = %q, %d; want %q, %d", in, got, n, want, masks)
	}
	for i := range len(in) {
		if got, n := streamed(r, in[:i], in[i:]); got != want || n != masks {
			t.Fatalf("%q then %q gave %q, %d; want %q, %d", in[:i], in[i:], got, n, want, masks)
		}
	}
	if got, n := streamed(r, bytewise(in)...); got != want || n != masks {
		t.Fatalf("%q byte by byte gave %q, %d; want %q, %d", in, got, n, want, masks)
	}
	if got, n := r.Text(want); got != want || n != 0 {
		t.Fatalf("a second pass over %q gave %q, %d", want, got, n)
	}
}
