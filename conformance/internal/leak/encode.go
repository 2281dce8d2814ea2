package leak

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Encodings returns the forms in which a scenario can plant an ASCII secret, by name.
func Encodings(secret string) map[string]string {
	var escapes strings.Builder
	for _, c := range secret {
		fmt.Fprintf(&escapes, `\u%04x`, c)
	}
	quoted := strconv.Quote(secret)
	return map[string]string{
		"base64":             base64.StdEncoding.EncodeToString([]byte(secret)),
		"base64 at offset 1": base64.StdEncoding.EncodeToString([]byte("a" + secret + "z")),
		"base64 at offset 2": base64.StdEncoding.EncodeToString([]byte("ab" + secret + "z")),
		"URL-safe base64":    base64.RawURLEncoding.EncodeToString([]byte(secret)),
		"hex":                hex.EncodeToString([]byte(secret)),
		"upper-case hex":     strings.ToUpper(hex.EncodeToString([]byte(secret))),
		"percent-encoding":   url.QueryEscape(secret),
		"JSON escapes":       quoted[1 : len(quoted)-1],
		"Unicode escapes":    escapes.String(),
	}
}
