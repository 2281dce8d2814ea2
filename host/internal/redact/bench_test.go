package redact

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const urlSafe = digits + lowerCase + upperCase + "-_"

func manySecrets(n int) []string {
	rng := rand.New(rand.NewPCG(3, 4)) // not the texts' seed
	secrets := make([]string, n)
	for i := range secrets {
		secrets[i] = random(rng, urlSafe, 40)
	}
	return secrets
}

func prose(size int) string {
	words := strings.Fields(`the host runs a task and keeps its result, so that "nothing" is sent twice. See
		https://example.com/docs for func main() { return err } when 12 + 30 requests failed with status 503 at naïve café`)
	rng := seeded()
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[rng.IntN(len(words))] + random(rng, "           \n", 1))
	}
	return text.String()
}

func BenchmarkText(b *testing.B) {
	r := New(manySecrets(1000))
	for _, c := range [][2]string{
		{"prose", prose(1 << 20)},
		{"escaped", quote(prose(1 << 20))},
		{"base64url", random(seeded(), urlSafe, 1<<20)},
		{"1KiB", random(seeded(), urlSafe, 1<<10)},
	} {
		b.Run(c[0], func(b *testing.B) {
			b.SetBytes(int64(len(c[1])))
			b.ReportAllocs()
			for b.Loop() {
				r.Text(c[1])
			}
		})
	}
}

func BenchmarkJSON(b *testing.B) {
	r, doc := New(manySecrets(1000)), `{"text":`+quote(prose(1<<20))+`}`
	b.SetBytes(int64(len(doc)))
	for b.Loop() {
		r.JSON(doc)
	}
}

func benchmarkStream(b *testing.B, r *Redactor, text string, chunk int) {
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		s := r.Stream()
		for i := 0; i < len(text); i += chunk {
			s.Write(text[i:min(len(text), i+chunk)])
		}
		s.End()
	}
}

func BenchmarkStream(b *testing.B) {
	r, text := New(manySecrets(1000)), prose(1<<20)
	for _, chunk := range []int{16, 1024} {
		b.Run(fmt.Sprint(chunk), func(b *testing.B) { benchmarkStream(b, r, text, chunk) })
	}
}

func BenchmarkNew(b *testing.B) {
	secrets := manySecrets(1000)
	b.ReportAllocs()
	for b.Loop() {
		New(secrets)
	}
}

// BenchmarkWorst feeds hostile texts a byte at a time. Linear time shows as the
// same speed at both sizes.
func BenchmarkWorst(b *testing.B) {
	r := New([]string{canary, strings.Repeat("a", 2000) + "b", strings.Repeat("c", 2000)})
	for _, c := range []struct{ name, start, unit string }{
		{"near-match", "", "a"},
		{"overlaps", "", "c"},
		{"escaped-near-match", "", "%61"},
		{"backslashes", "", `\`},
		{"line-breaks", canary[:10], "\n"},
		{"open-block", header + "\n", body(64) + "\n"},
		{"headers", "", header},
		{"long-keys", "", " sk-ant-" + body(256)},
		{"long-tokens", "", " ghs_1_eyJ" + body(256) + "." + body(2048) + "." + body(700)},
		{"keys-in-keys", "", "/ABSK"},
		{"long-passwords", "", "://u:" + body(maxAuthority)},
	} {
		for _, size := range []int{1 << 15, 1 << 18} {
			text := c.start + strings.Repeat(c.unit, size/len(c.unit))
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) { benchmarkStream(b, r, text, 1) })
		}
	}
}
