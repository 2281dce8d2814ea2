package redact

import (
	"strings"
)

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	decimal       = newClass(digits)
	hexadecimal   = newClass(digits + "abcdefABCDEF")
	upperOrDigit  = newClass(digits + upperCase)
	alphanumeric  = newClass(digits + lowerCase + upperCase)
	base64URL     = newClass(digits + lowerCase + upperCase + "-_")
	joinedWords   = newClass(lowerCase + "-_")
	colorSettings = newClass(digits + ";")
)

// A keyShape is the form of one vendor's keys. A key is a whole word of the
// base64url alphabet. That, and the bounds on its body, keep random text that
// happens to hold a prefix from being taken for one.
type keyShape struct {
	prefix   string
	body     *class
	min, max int
}

const maxKey = 300

var keyShapes = []keyShape{
	{"sk-ant-", base64URL, 32, 256},  // Anthropic
	{"sk-proj-", base64URL, 32, 256}, // OpenAI
	{"sk-svcacct-", base64URL, 32, 256},
	{"sk-admin-", base64URL, 32, 256},
	{"sk-", alphanumeric, 48, 48},
	{"sk-", hexadecimal, 32, 32},       // DeepSeek
	{"sk-or-v1-", hexadecimal, 64, 64}, // OpenRouter
	{"gsk_", alphanumeric, 52, 52},     // Groq
	{"xai-", alphanumeric, 80, 80},     // xAI
	{"hf_", alphanumeric, 34, 34},      // Hugging Face
	{"AIzaSy", base64URL, 33, 33},      // Google
	{"AKIA", upperOrDigit, 16, 16},     // AWS
	{"ASIA", upperOrDigit, 16, 16},
	{"ghp_", alphanumeric, 36, 36}, // GitHub
	{"gho_", alphanumeric, 36, 36},
	{"ghu_", alphanumeric, 36, 36},
	{"ghs_", alphanumeric, 36, 36},
	{"ghr_", alphanumeric, 36, 36},
	{"ghr_", alphanumeric, 76, 76},
	{"github_pat_", base64URL, 82, 82},
	{"glpat-", base64URL, 20, 128}, // GitLab
	{"npm_", alphanumeric, 36, 36},
	{"xoxb-", base64URL, 32, 128}, // Slack
	{"xoxp-", base64URL, 32, 128},
	{"sk_live_", alphanumeric, 24, 256}, // Stripe
	{"sk_test_", alphanumeric, 24, 256},
	{"rk_live_", alphanumeric, 24, 256},
	{"rk_test_", alphanumeric, 24, 256},
}

// shapesWith[i][b] has a bit for each shape whose prefix has byte b at offset i.
var shapesWith = func() (table [3][256]uint64) {
	for k, shape := range keyShapes {
		for i := range table {
			table[i][shape.prefix[i]] |= 1 << k
		}
	}
	return table
}()

// matches reports whether word is a key. A name such as sk-proj-some-long-title is not.
func (k keyShape) matches(word string) bool {
	body, ok := strings.CutPrefix(word, k.prefix)
	return ok && k.min <= len(body) && len(body) <= k.max && k.body.holdsAll(body) && !joinedWords.holdsAll(body)
}

// begins reports whether word is a key or could grow into one.
func (k keyShape) begins(word string) bool {
	if body, ok := strings.CutPrefix(word, k.prefix); ok {
		return len(body) <= k.max && k.body.holdsAll(body)
	}
	return strings.HasPrefix(k.prefix, word)
}

// A keyFinder finds vendors' keys.
type keyFinder struct{ pos int }

func (f *keyFinder) scan(s string, final bool, found []span) ([]span, int) {
	for ; ; f.pos++ {
		if f.pos = nextKeyPrefix(s, f.pos); f.pos == len(s) {
			return found, f.pos
		}
		if !startsWord(s, f.pos) {
			continue
		}
		end := base64URL.skip(s, f.pos, f.pos+maxKey)
		word, rest := s[f.pos:end], s[end:]
		for _, shape := range keyShapes {
			switch {
			case !final && rest == "" && shape.begins(word):
				return found, f.pos
			case !shape.matches(word) || strings.HasPrefix(rest, Mask):
				// A mask may hide more of the word.
			case !final && strings.HasPrefix(Mask, rest):
				return found, f.pos
			default:
				found = appendSpan(found, span{f.pos, end})
			}
		}
	}
}

// nextKeyPrefix returns the first offset from i on at which a prefix may start, or len(s).
func nextKeyPrefix(s string, i int) int {
	for ; i+2 < len(s); i++ {
		if shapesWith[0][s[i]]&shapesWith[1][s[i+1]]&shapesWith[2][s[i+2]] != 0 {
			return i
		}
	}
	for i < len(s) && shapesWith[0][s[i]] == 0 {
		i++
	}
	return i
}

// startsWord reports whether a word starts at offset i. An escape or a terminal's
// color code ends in a letter or digit, and yet is no part of the next word.
func startsWord(s string, i int) bool {
	before := s[max(0, i-16):i]
	n := len(before)
	if n == 0 || !base64URL[before[n-1]] {
		return !strings.HasSuffix(before, Mask)
	}
	if _, code, ok := strings.Cut(before[max(0, strings.LastIndexByte(before, 0x1b)):], "\x1b["); ok {
		if settings, ok := strings.CutSuffix(code, "m"); ok && colorSettings.holdsAll(settings) {
			return true
		}
	}
	k := strings.LastIndexAny(before, `\%`)
	if k < 0 {
		return false
	}
	d := decoder{text: before}
	c := d.at(k, 1)
	return c.end == n && (c.wide || !base64URL[c.value])
}

func (f *keyFinder) cut(s string, found []span) []span {
	word := s[f.pos:base64URL.skip(s, f.pos, len(s))]
	for _, shape := range keyShapes {
		if len(word) >= len(shape.prefix)+MinLength && shape.begins(word) {
			return append(found, span{f.pos, len(s)})
		}
	}
	return found
}

func (f *keyFinder) shift(n int) { f.pos -= n }
