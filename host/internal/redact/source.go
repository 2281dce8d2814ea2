package redact

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// A Source is the secrets that a host has come to know. The host's own only
// grow: a secret that was withdrawn is still one. Each tenant may have more,
// which are masked in its text alone. It is safe for concurrent use.
type Source struct {
	host    atomic.Pointer[set]
	tenants sync.Map // *atomic.Pointer[set], by name

	mu      sync.Mutex
	secrets map[string]bool
}

// A set is some secrets, and a redactor for them that is built when it is first needed.
type set struct {
	secrets  []string
	redactor func() *Redactor
	// base is the host's set that a tenant's redactor also knows.
	base *set
}

func newSet(secrets []string, base *set) *set {
	return &set{secrets: secrets, base: base, redactor: sync.OnceValue(func() *Redactor {
		if base == nil {
			return New(secrets)
		}
		return New(slices.Concat(base.secrets, secrets))
	})}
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
	if len(s.secrets) > before || s.host.Load() == nil {
		s.host.Store(newSet(slices.Sorted(maps.Keys(s.secrets)), nil))
	}
}

// SetTenant replaces a tenant's own secrets, and keeps the slice.
func (s *Source) SetTenant(tenant string, secrets []string) {
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	next := new(atomic.Pointer[set])
	next.Store(newSet(secrets, s.host.Load()))
	if old, had := s.tenants.LoadOrStore(tenant, next); had && !slices.Equal(old.(*atomic.Pointer[set]).Load().secrets, secrets) {
		old.(*atomic.Pointer[set]).Store(next.Load())
	}
}

// Redactor returns one for the host's secrets as they now are, with shapes on.
func (s *Source) Redactor() *Redactor { return s.host.Load().redactor() }

// For is [Source.Redactor] with a tenant's secrets too. It returns the same one until those change.
func (s *Source) For(tenant string) *Redactor {
	found, ok := s.tenants.Load(tenant)
	if !ok {
		return s.Redactor()
	}
	for own := found.(*atomic.Pointer[set]); ; {
		current, host := own.Load(), s.host.Load()
		if current.base == host {
			return current.redactor()
		}
		own.CompareAndSwap(current, newSet(current.secrets, host))
	}
}

// Mask redacts text that is no tenant's, for a caller who keeps no count.
func (s *Source) Mask(text string) string { return s.MaskFor("", text) }

// MaskFor is [Source.Mask] for a tenant's text.
func (s *Source) MaskFor(tenant, text string) string {
	text, _ = s.For(tenant).Text(text)
	return text
}
