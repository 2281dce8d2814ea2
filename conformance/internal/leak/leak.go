// Package leak looks for secrets in bytes, under the encodings that a target
// is required to see through.
package leak

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escapeLayers is how often escapes are undone: a secret escaped in a tool's
// result is escaped again in a message, and again where that is stored.
const escapeLayers = 3

// A Finding is one secret in one place.
type Finding struct {
	Secret, Encoding, Place string
}

func (f Finding) String() string {
	return fmt.Sprintf("%s, as %s, in %s", f.Secret, f.Encoding, f.Place)
}

// A Scanner finds either half of a secret, so that one which was stored in two
// pieces, or cut short, is found too.
type Scanner struct {
	needles []needle
}

type needle struct {
	secret, encoding string
	text             []byte
}

// NewScanner returns a scanner for the named values, which must be long enough
// that no half of one occurs by chance.
func NewScanner(secrets map[string]string) *Scanner {
	s := new(Scanner)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		add := func(encoding, text string) { s.needles = append(s.needles, needle{name, encoding, []byte(text)}) }
		value := secrets[name]
		for _, half := range []string{value[:len(value)/2], value[len(value)/2:]} {
			add("plain text", half)
			digits := hex.EncodeToString([]byte(half))
			add("hex", digits)
			add("hex", strings.ToUpper(digits))
			for offset := range 3 {
				add("base64", base64Core(base64.RawStdEncoding, half, offset))
				add("base64", base64Core(base64.RawURLEncoding, half, offset))
			}
		}
	}
	return s
}

// base64Core returns the characters that depend on text alone when it is
// encoded at the given offset in something longer.
func base64Core(encoding *base64.Encoding, text string, offset int) string {
	encoded := encoding.EncodeToString(append(make([]byte, offset), text...))
	return encoded[(offset*8+5)/6 : (offset+len(text))*8/6]
}

// Scan returns a finding for each secret that is in data.
func (s *Scanner) Scan(place string, data []byte) []Finding {
	var findings []Finding
	found := map[string]bool{}
	for layer := 0; ; layer++ {
		for _, n := range s.needles {
			if found[n.secret] || !bytes.Contains(data, n.text) {
				continue
			}
			found[n.secret] = true
			finding := Finding{Secret: n.secret, Encoding: n.encoding, Place: place}
			if layer > 0 {
				finding.Encoding = "escaped " + n.encoding
			}
			findings = append(findings, finding)
		}
		plainer := unescape(data)
		if layer == escapeLayers || len(plainer) == len(data) {
			return findings
		}
		data = plainer
	}
}

// unescape undoes one layer of percent-encoding and JSON escapes, wherever
// they stand for an ASCII character. Library decoders refuse mixed or binary data.
func unescape(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for len(data) > 0 {
		c, size := data[0], 1
		switch {
		case c == '%' && len(data) >= 3:
			if n, err := strconv.ParseUint(string(data[1:3]), 16, 8); err == nil && n < utf8.RuneSelf {
				c, size = byte(n), 3
			}
		case c == '\\' && len(data) >= 6 && data[1] == 'u':
			if n, err := strconv.ParseUint(string(data[2:6]), 16, 8); err == nil && n < utf8.RuneSelf {
				c, size = byte(n), 6
			}
		case c == '\\' && len(data) >= 2 && strings.IndexByte(`"\/`, data[1]) >= 0:
			c, size = data[1], 2
		}
		out, data = append(out, c), data[size:]
	}
	return out
}
