// Package redact masks secrets in text: known ones, however they are encoded,
// and unknown ones that have an unmistakable shape.
//
// Four finders each read the original text and report spans: known secrets,
// vendor keys, URL passwords and private key blocks. Spans that overlap become
// one mask. A finder can stop at any byte and go on later, so a whole text and
// a stream take the same path.
//
// Redacting twice changes nothing because no finder takes a mask, or a piece of
// one, as evidence of a secret.
package redact

import (
	"strings"
	"sync"
)

const (
	// Mask stands in the place of a secret.
	Mask = "[REDACTED]"
	// MinLength is the length in bytes of the shortest secret that is masked.
	MinLength = 8
)

// A Redactor masks secrets. It is immutable and safe for concurrent use.
// Its methods return the number of masks that they made.
type Redactor struct {
	known    *dictionary // nil if there are no secrets
	shapes   bool
	scanners *sync.Pool
}

// New returns a Redactor that masks shapes and the given secrets. It skips
// those shorter than MinLength, which would match ordinary text.
func New(secrets []string) *Redactor {
	var patterns []string
	for _, secret := range secrets {
		// White space around a value is often lost on the way to an echo.
		if trimmed := strings.TrimSpace(secret); len(trimmed) >= MinLength {
			secret = trimmed
		}
		if len(secret) >= MinLength {
			patterns = appendForms(patterns, secret)
		}
	}
	r := &Redactor{shapes: true, scanners: &sync.Pool{New: func() any { return new(scanner) }}}
	if len(patterns) > 0 {
		r.known = newDictionary(patterns)
	}
	return r
}

// WithoutShapes returns a Redactor that masks known secrets only.
func (r *Redactor) WithoutShapes() *Redactor {
	return &Redactor{known: r.known, scanners: r.scanners}
}

// Text returns s with its secrets masked. It does not allocate if there are none.
func (r *Redactor) Text(s string) (string, int) {
	return maskSpans(s, r.find(s, r.known, r.shapes))
}

// Contains reports whether b holds a known secret, in any form.
func (r *Redactor) Contains(b []byte) bool {
	return r.known != nil && len(r.find(string(b), r.known, false)) > 0
}

// find returns the spans to mask in a complete text, in order and apart.
func (r *Redactor) find(s string, known *dictionary, shapes bool) []span {
	sc := r.scanners.Get().(*scanner)
	defer r.scanners.Put(sc)
	sc.reset(known, shapes)
	sc.scan(s, true)
	return merge(sc.found)
}
