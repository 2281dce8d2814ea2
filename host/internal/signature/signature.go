// Package signature checks the HMAC-SHA256 signatures of webhook requests.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Scheme is how one sender signs, and its key.
type Scheme struct {
	// Header holds signatures, parted by spaces or in several fields. One that
	// does not begin with Prefix is of another version, and is passed over.
	Header, Prefix string
	// Base64 is set if signatures are not in hex.
	Base64   bool
	Template Template
	// TimestampHeader is empty if the sender signs no time.
	TimestampHeader string
	Tolerance       time.Duration
	Key             []byte
}

// A Template is the pieces of what is signed, in order.
type Template []piece

// A piece is text, a header's value, or with neither the body.
type piece struct{ text, header string }

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}?|[^{]+`)
	headerName  = regexp.MustCompile(`^[\w.-]+$`)
)

// ParseTemplate reads text in which {body} stands for the body and {header:NAME} for a header's value.
func ParseTemplate(text string) (Template, error) {
	var t Template
	for _, part := range placeholder.FindAllString(text, -1) {
		header, isHeader := strings.CutPrefix(part, "{header:")
		header, closed := strings.CutSuffix(header, "}")
		switch {
		case part == "{body}":
			t = append(t, piece{})
		case isHeader && closed && headerName.MatchString(header):
			t = append(t, piece{header: http.CanonicalHeaderKey(header)})
		case strings.HasPrefix(part, "{"):
			return nil, errors.New("has a placeholder that is neither {body} nor {header:NAME}")
		default:
			t = append(t, piece{text: part})
		}
	}
	if !slices.Contains(t, piece{}) {
		return nil, errors.New("must have {body}, or anyone could change that")
	}
	return t, nil
}

// Covers reports whether a header is signed.
func (t Template) Covers(header string) bool {
	return slices.Contains(t, piece{header: http.CanonicalHeaderKey(header)})
}

// ends reports whether a value for piece i holds the text that follows that piece.
func (t Template) ends(i int, value string) bool {
	return i+1 < len(t) && t[i+1].text != "" && strings.Contains(value, t[i+1].text)
}

// Verify returns an error that the sender may be shown, unless the request is signed and fresh.
func (s *Scheme) Verify(h http.Header, body []byte, now time.Time) error {
	mac := hmac.New(sha256.New, s.Key)
	for i, p := range s.Template {
		switch values := h.Values(p.header); {
		case p == piece{}:
			mac.Write(body)
		case p.header == "":
			mac.Write([]byte(p.text))
		// With two, the adapter might read the one that was not signed.
		case len(values) != 1:
			return fmt.Errorf("the request needs the header %s, once", p.header)
		// Or signed text could be moved from one piece to the next.
		case s.Template.ends(i, values[0]):
			return fmt.Errorf("the header %s must not hold %q, which ends it in what is signed", p.header, s.Template[i+1].text)
		default:
			mac.Write([]byte(values[0]))
		}
	}
	if !s.offers(h, mac.Sum(nil)) {
		return fmt.Errorf("the header %s has no valid signature; check the secret, and that the body is sent as it was signed", s.Header)
	}
	if s.TimestampHeader == "" {
		return nil
	}
	seconds, err := strconv.ParseInt(h.Get(s.TimestampHeader), 10, 64)
	if slack := int64(s.Tolerance / time.Second); err != nil || seconds < now.Unix()-slack || seconds > now.Unix()+slack {
		return fmt.Errorf("the header %s must be in seconds since 1970, within %v of the host's clock; sign the request afresh", s.TimestampHeader, s.Tolerance)
	}
	return nil
}

func (s *Scheme) offers(h http.Header, want []byte) bool {
	decode := hex.DecodeString
	if s.Base64 {
		decode = base64.StdEncoding.DecodeString
	}
	for offer := range strings.FieldsSeq(strings.Join(h.Values(s.Header), " ")) {
		encoded, ours := strings.CutPrefix(offer, s.Prefix)
		if got, err := decode(encoded); ours && err == nil && hmac.Equal(got, want) {
			return true
		}
	}
	return false
}
