package redact

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A Source is the secrets that a host has come to know. It only grows: a secret
// that was withdrawn is still one. It is safe for concurrent use.
type Source struct {
	current atomic.Pointer[Redactor]

	mu      sync.Mutex
	secrets map[string]bool
}

// NewSource returns a source that knows the given secrets.
func NewSource(secrets ...string) *Source {
	s := &Source{secrets: map[string]bool{}}
	s.Add(secrets...)
	return s
}

// Add makes secrets known to every redactor that is asked for from now on.
func (s *Source) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.secrets)
	for _, secret := range secrets {
		s.secrets[secret] = true
	}
	if len(s.secrets) > before || s.current.Load() == nil {
		s.current.Store(New(slices.Sorted(maps.Keys(s.secrets))))
	}
}

// Redactor returns one for the secrets known now, with shapes on.
func (s *Source) Redactor() *Redactor { return s.current.Load() }

// Mask redacts text for a caller who keeps no count.
func (s *Source) Mask(text string) string {
	text, _ = s.Redactor().Text(text)
	return text
}
