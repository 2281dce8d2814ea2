package redact

import (
	"math/bits"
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
	lowerOrDigit  = newClass(digits + lowerCase)
	wordLetters   = newClass(digits + lowerCase + upperCase + "_")
	alphanumeric  = newClass(digits + lowerCase + upperCase)
	base64URL     = newClass(digits + lowerCase + upperCase + "-_")
	joinedWords   = newClass(lowerCase + "-_")
	colorSettings = newClass(digits + ";")
)

// A key of any shape starts with at least shortestKey bytes of inKey.
const shortestKey = 20

var inKey = newClass(digits + lowerCase + upperCase + "-_+/=.")

// A keyShape is the form of one vendor's keys: one part, or several in a row. A
// key starts and ends where a word of the base64url alphabet does. That, and the
// bounds on its parts, keep random text that happens to hold a prefix from being
// taken for one.
type keyShape []keyPart

type keyPart struct {
	prefix   string
	body     *class
	min, max int
}

// GitLab's routable tokens end in a length and checksum, and newer ones have a version before it.
var (
	gitLabVersion  = keyPart{".", lowerOrDigit, 2, 2}
	gitLabChecksum = keyPart{".", lowerOrDigit, 9, 9}
)

var keyShapes = [...]keyShape{
	{{"sk-ant-", base64URL, 32, 256}},  // Anthropic
	{{"sk-proj-", base64URL, 32, 256}}, // OpenAI
	{{"sk-svcacct-", base64URL, 32, 256}},
	{{"sk-admin-", base64URL, 32, 256}},
	{{"sk-", alphanumeric, 48, 48}},
	{{"sk-", hexadecimal, 32, 32}},       // DeepSeek
	{{"sk-or-v1-", hexadecimal, 64, 64}}, // OpenRouter
	{{"gsk_", alphanumeric, 52, 52}},     // Groq
	{{"xai-", wordLetters, 80, 80}},      // xAI
	{{"hf_", alphanumeric, 34, 34}},      // Hugging Face
	{{"AIzaSy", base64URL, 33, 33}},      // Google
	{{"AQ.Ab8", base64URL, 40, 256}},
	{{"AKIA", upperOrDigit, 16, 16}}, // AWS
	{{"ASIA", upperOrDigit, 16, 16}},
	{{"ABSK", base64Std, 109, 271}},
	{{"bedrock-api-key-YmVk", base64Std, 100, 4096}},
	{{"ghp_", alphanumeric, 36, 36}}, // GitHub
	{{"gho_", alphanumeric, 36, 36}},
	{{"ghu_", alphanumeric, 36, 36}},
	{{"ghs_", alphanumeric, 36, 36}},
	{{"ghs_", alphanumeric, 1, 32}, {"_eyJ", base64URL, 8, 256}, {".", base64URL, 16, 2048}, {".", base64URL, 16, 700}},
	{{"ghr_", alphanumeric, 36, 36}},
	{{"ghr_", alphanumeric, 76, 76}},
	{{"github_pat_", base64URL, 82, 82}},
	{{"glpat-", base64URL, 20, 300}}, // GitLab
	{{"glpat-", base64URL, 27, 300}, gitLabChecksum},
	{{"glpat-", base64URL, 27, 300}, gitLabVersion, gitLabChecksum},
	{{"glrt-", base64URL, 20, 303}},
	{{"glrt-", base64URL, 27, 303}, gitLabChecksum},
	{{"glrt-", base64URL, 27, 303}, gitLabVersion, gitLabChecksum},
	{{"gldt-", base64URL, 20, 20}},
	{{"glptt-", hexadecimal, 40, 40}},
	{{"gloas-", base64URL, 64, 64}},
	{{"glagent-", base64URL, 50, 50}},
	{{"npm_", alphanumeric, 36, 48}},
	{{"npms_", alphanumeric, 36, 48}},
	{{"xoxb-", base64URL, 32, 256}}, // Slack, also after the "xoxe." of a rotating token
	{{"xoxp-", base64URL, 32, 256}},
	{{"xoxe-", base64URL, 100, 256}},
	{{"xapp-", decimal, 1, 1}, {"-", base64URL, 32, 256}},
	{{"sk_live_", alphanumeric, 24, 256}}, // Stripe
	{{"sk_test_", alphanumeric, 24, 256}},
	{{"rk_live_", alphanumeric, 24, 256}},
	{{"rk_test_", alphanumeric, 24, 256}},
	{{"whsec_", alphanumeric, 32, 64}},
}

// This fails to compile if a shape has no bit in shapesWith.
const _ uint64 = 1 << (len(keyShapes) - 1)

// shapesWith[i][b] has a bit for each shape whose prefix has byte b at offset i.
var shapesWith = func() (table [3][256]uint64) {
	for k, shape := range keyShapes {
		for i := range table {
			table[i][shape[0].prefix[i]] |= 1 << k
		}
	}
	return table
}()

// match returns the length of the key that starts s, or 0. It reports short if
// more text could change that. A name such as sk-proj-some-long-title is no key.
func (k keyShape) match(s string) (n int, short bool) {
	isName := true
	for _, part := range k {
		if !strings.HasPrefix(s[n:], part.prefix) {
			return 0, strings.HasPrefix(part.prefix, s[n:])
		}
		start := n + len(part.prefix)
		n = part.body.skip(s, start, start+part.max+1)
		if size := n - start; size < part.min || size > part.max {
			return 0, n == len(s) && size < part.min
		}
		isName = isName && joinedWords.holdsAll(s[start:n])
	}
	switch rest := s[n:]; {
	case rest != "" && base64URL[rest[0]], strings.HasPrefix(rest, Mask): // a mask may hide more of the word
		return 0, false
	case isName:
		return 0, rest == ""
	default:
		return n, strings.HasPrefix(Mask, rest)
	}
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
		longest := 0
		for candidates := shapesWith[0][s[f.pos]]; candidates != 0; candidates &= candidates - 1 {
			n, short := keyShapes[bits.TrailingZeros64(candidates)].match(s[f.pos:])
			if short && !final {
				return found, f.pos
			}
			longest = max(longest, n)
		}
		if longest > 0 {
			found = appendSpan(found, span{f.pos, f.pos + longest})
		}
	}
}

// nextKeyPrefix returns the first offset from i on at which a key may start, or len(s).
func nextKeyPrefix(s string, i int) int {
	for i+2 < len(s) {
		i = nextLongWord(s, i)
		for end := min(len(s)-2, i+4*shortestKey); i < end; i++ {
			if shapesWith[0][s[i]]&shapesWith[1][s[i+1]]&shapesWith[2][s[i+2]] != 0 {
				return i
			}
		}
	}
	for i < len(s) && shapesWith[0][s[i]] == 0 {
		i++
	}
	return i
}

// nextLongWord passes over words that are too short to hold a key, up to near the
// end of s. It reads back from where a key would end, and so leaves most bytes unread.
func nextLongWord(s string, i int) int {
	for i+shortestKey <= len(s) {
		k := i + shortestKey
		for k > i && inKey[s[k-1]] {
			k--
		}
		if k == i {
			break
		}
		i = k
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
	for _, shape := range keyShapes {
		if _, short := shape.match(s[f.pos:]); short && len(s)-f.pos >= len(shape[0].prefix)+MinLength {
			return append(found, span{f.pos, len(s)})
		}
	}
	return found
}

func (f *keyFinder) shift(n int) { f.pos -= n }
