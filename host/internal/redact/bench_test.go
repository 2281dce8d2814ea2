package redact

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"runtime"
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

// goSource returns the code and tests of net/http, which are rich in URLs, escapes and format verbs.
func goSource(b *testing.B) string {
	src := goSourceTree(b)
	names, err := fs.Glob(src, "net/http/*.go")
	if err != nil || len(names) == 0 {
		b.Fatalf("found no source of net/http: %v", err)
	}
	var text strings.Builder
	for _, name := range names {
		content, err := fs.ReadFile(src, name)
		if err != nil {
			b.Fatal(err)
		}
		text.Write(content)
	}
	return text.String()
}

func benchmarkWhole(b *testing.B, redact func(string) (string, int), text string) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		redact(text)
	}
}

func BenchmarkText(b *testing.B) {
	r := New(manySecrets(1000))
	for _, c := range [][2]string{
		{"prose", prose(1 << 20)},
		{"source", goSource(b)},
		{"escaped", quote(prose(1 << 20))},
		{"escaped-source", quote(goSource(b))},
		{"base64url", random(seeded(), urlSafe, 1<<20)},
		{"1KiB", random(seeded(), urlSafe, 1<<10)},
	} {
		b.Run(c[0], func(b *testing.B) { benchmarkWhole(b, r.Text, c[1]) })
	}
}

func BenchmarkJSON(b *testing.B) {
	benchmarkWhole(b, New(manySecrets(1000)).JSON, `{"text":`+quote(prose(1<<20))+`}`)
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

// BenchmarkNew builds a tenant's redactor. A full vault is 256 KiB by default.
func BenchmarkNew(b *testing.B) {
	for _, c := range []struct{ count, length int }{{10, 100}, {1000, 40}, {1024, 256}, {16, 16 << 10}} {
		b.Run(fmt.Sprint(c.count, "x", c.length), func(b *testing.B) {
			rng, secrets := seeded(), make([]string, c.count)
			for i := range secrets {
				secrets[i] = random(rng, urlSafe, c.length)
			}
			b.ReportAllocs()
			before := liveHeap()
			var r *Redactor
			for b.Loop() {
				r = New(secrets)
			}
			b.ReportMetric((liveHeap()-before)/1e6, "MB-kept")
			runtime.KeepAlive(r)
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // what a pool refers to outlives one collection
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkWorst gives hostile texts whole, as a JSON string, and a byte at a
// time. Linear time shows as the same speed at all sizes.
func BenchmarkWorst(b *testing.B) {
	repeating := []string{canary, strings.Repeat("a", 2000) + "b", strings.Repeat("c", 2000)}
	for _, c := range []struct{ name, secret, start, unit string }{
		{name: "near-match", unit: "a"},
		{name: "overlaps", unit: "c"},
		{name: "escaped-near-match", unit: "%61"},
		{name: "heads", unit: canary[:MinLength]},
		{name: "backslashes", unit: `\`},
		{name: "backslashes-in-secret", secret: strings.Repeat(`\`, 2000) + "b", unit: `\`},
		{name: "three-layers", secret: strings.Repeat("%25", 20) + "b", unit: "%252525"},
		// A plus is also a space, so from every offset some reading is a start of this secret.
		{name: "every-reading", secret: "+" + random(seeded(), "+ ", 30) + "b", unit: "+"},
		{name: "too-many-readings", secret: "+" + random(seeded(), "+ ", 16000) + "b", unit: "+"},
		{name: "line-breaks", start: canary[:10], unit: "\n"},
		{name: "escaped-line-breaks", unit: `\n`},
		{name: "wrapped-heads", unit: body(wrappedLine) + canary[:4] + "\n"},
		{name: "open-block", start: header + "\n", unit: body(64) + "\n"},
		{name: "headers", unit: header},
		{name: "key-prefixes", unit: "/sk-"},
		{name: "long-keys", unit: " sk-ant-" + body(256)},
		{name: "long-tokens", unit: " ghs_1_eyJ" + body(256) + "." + body(2048) + "." + body(700)},
		{name: "keys-in-keys", unit: "/ABSK"},
		{name: "long-passwords", unit: "://u:" + body(maxAuthority)},
	} {
		r := New(append(repeating, c.secret))
		for _, size := range []int{1 << 14, 1 << 16, 1 << 18} {
			text := c.start + strings.Repeat(c.unit, size/len(c.unit))
			b.Run(fmt.Sprint(c.name, "/whole/", size), func(b *testing.B) { benchmarkWhole(b, r.Text, text) })
			b.Run(fmt.Sprint(c.name, "/json/", size), func(b *testing.B) { benchmarkWhole(b, r.JSON, quote(text)) })
			b.Run(fmt.Sprint(c.name, "/bytewise/", size), func(b *testing.B) { benchmarkStream(b, r, text, 1) })
		}
	}
}
