// Package redact masks secrets in text.
package redact

import (
	"slices"
	"strings"
)

const (
	// Mask stands in the place of a secret.
	Mask = "[REDACTED]"
	// MinLength is the length in bytes of the shortest secret that is masked.
	MinLength = 8
)

// A Redactor masks secrets. It is immutable and safe for concurrent use.
type Redactor struct{ secrets []string }

// New returns a Redactor for the secrets of at least MinLength bytes.
func New(secrets []string) *Redactor {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < MinLength })
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return &Redactor{secrets}
}

// WithoutShapes returns a Redactor that masks known secrets only.
func (r *Redactor) WithoutShapes() *Redactor { return r }

// Text returns s with its secrets masked, and the number of masks.
func (r *Redactor) Text(s string) (string, int) {
	n := 0
	for _, secret := range r.secrets {
		n += strings.Count(s, secret)
		s = strings.ReplaceAll(s, secret, Mask)
	}
	return s, n
}

// JSON is Text for a JSON document.
func (r *Redactor) JSON(s string) (string, int) { return r.Text(s) }

// Echoes masks known secrets in an upstream frame or header.
func (r *Redactor) Echoes(b []byte) ([]byte, int) {
	s, n := r.Text(string(b))
	return []byte(s), n
}

// Contains reports whether b holds a known secret.
func (r *Redactor) Contains(b []byte) bool {
	_, n := r.Echoes(b)
	return n > 0
}

// A Stream redacts a text that comes in chunks.
type Stream struct {
	r    *Redactor
	held string
}

// Stream starts a text.
func (r *Redactor) Stream() *Stream { return &Stream{r: r} }

// Write adds a chunk, and returns the text that is safe to show.
func (s *Stream) Write(chunk string) (string, int) {
	s.held += chunk
	for _, secret := range s.r.secrets {
		for n := 1; n < len(secret); n++ {
			if strings.HasSuffix(s.held, secret[:n]) {
				return "", 0
			}
		}
	}
	return s.End()
}

// End returns the rest of a complete text.
func (s *Stream) End() (string, int) {
	held := s.held
	s.held = ""
	return s.r.Text(held)
}

// Abort returns the rest of a text that was cut.
func (s *Stream) Abort() (string, int) {
	if held, _ := s.End(); len(held) < MinLength {
		return held, 0
	}
	return Mask, 1
}
