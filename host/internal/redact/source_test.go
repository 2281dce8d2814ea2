package redact

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
)

const (
	hostSecret = "the-hosts-own-value"
	acmeSecret = "known-to-acme-alone"
	zetaSecret = "known-to-zeta-alone"
)

func twoTenants() *Source {
	s := NewSource(hostSecret)
	s.SetTenant("acme", []string{acmeSecret})
	s.SetTenant("zeta", []string{zetaSecret})
	return s
}

func expectMasked(t *testing.T, s *Source, tenant, secret string, want bool) {
	t.Helper()
	if got := s.MaskFor(tenant, secret); (got == Mask) != want {
		t.Errorf("for tenant %q, %q became %q", tenant, secret, got)
	}
}

func TestTenantSecretsAreMaskedForThatTenantAlone(t *testing.T) {
	s := twoTenants()
	for _, tenant := range []string{"acme", "zeta", "other", ""} {
		expectMasked(t, s, tenant, hostSecret, true)
		expectMasked(t, s, tenant, acmeSecret, tenant == "acme")
		expectMasked(t, s, tenant, zetaSecret, tenant == "zeta")
	}
	s.SetTenant("acme", []string{canary})
	expectMasked(t, s, "acme", canary, true)
	expectMasked(t, s, "acme", acmeSecret, false)
	s.SetTenant("acme", nil)
	expectMasked(t, s, "acme", canary, false)
	expectMasked(t, s, "acme", hostSecret, true)
}

func TestLaterHostSecretReachesEveryTenant(t *testing.T) {
	s := twoTenants()
	expectMasked(t, s, "acme", canary, false) // acme's redactor is built, and zeta's is not
	s.Add(canary)
	for _, tenant := range []string{"acme", "zeta", "other", ""} {
		expectMasked(t, s, tenant, canary, true)
		expectMasked(t, s, tenant, hostSecret, true)
		expectMasked(t, s, tenant, acmeSecret, tenant == "acme")
	}
}

func TestOnlyAChangeRebuildsARedactor(t *testing.T) {
	s := twoTenants()
	host, acme, zeta := s.Redactor(), s.For("acme"), s.For("zeta")
	s.SetTenant("acme", []string{acmeSecret, canary})
	changed := s.For("acme")
	if changed == acme {
		t.Error("a tenant's change kept its redactor")
	}
	if s.For("zeta") != zeta || s.Redactor() != host || s.For("other") != host {
		t.Error("one tenant's change rebuilt another's redactor")
	}
	s.SetTenant("acme", []string{canary, acmeSecret, canary})
	s.Add(hostSecret)
	if s.For("acme") != changed || s.Redactor() != host {
		t.Error("the same secrets again rebuilt a redactor")
	}
}

// For brings a tenant's set up to date with the host's, and must not undo a SetTenant as it does.
func TestSecretsAreMaskedAtOnceAmidChanges(t *testing.T) {
	s := twoTenants()
	var writers, readers sync.WaitGroup
	done := make(chan struct{})
	for _, tenant := range []string{"acme", "zeta"} {
		writers.Go(func() {
			for i := range 50 {
				own, shared := fmt.Sprint("own-", i, "-of-", tenant), fmt.Sprint("shared-", i, "-by-", tenant)
				s.Add(shared)
				s.SetTenant(tenant, []string{own})
				expectMasked(t, s, tenant, own, true)
				expectMasked(t, s, "acme", shared, true)
				expectMasked(t, s, "zeta", shared, true)
			}
		})
		readers.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					expectMasked(t, s, tenant, hostSecret, true)
				}
			}
		})
	}
	writers.Wait()
	close(done)
	readers.Wait()
}

type tenantName string

func (n tenantName) LogValue() slog.Value { return slog.StringValue(strings.ToLower(string(n))) }

func TestHandlerMasksForTheTenant(t *testing.T) {
	const text = hostSecret + " " + acmeSecret + " " + zetaSecret
	for name, log := range map[string]func(*slog.Logger){
		"message":          func(l *slog.Logger) { l.Info(text, "tenant", "acme") },
		"earlier value":    func(l *slog.Logger) { l.Info("", "k", text, "tenant", "acme") },
		"in a group":       func(l *slog.Logger) { l.Info("", "tenant", "acme", slog.Group("g", "k", []byte(text))) },
		"valuer":           func(l *slog.Logger) { l.Info(text, "tenant", tenantName("ACME")) },
		"with":             func(l *slog.Logger) { l.With("tenant", "acme").Info(text) },
		"in the same with": func(l *slog.Logger) { l.With("k", text, "tenant", "acme").Info("") },
		"in a later with":  func(l *slog.Logger) { l.With("tenant", "acme").With("k", text).Info("") },
		"with group":       func(l *slog.Logger) { l.With("tenant", "acme").WithGroup("g").Info(text) },
		"after another's": func(l *slog.Logger) {
			l = l.With("tenant", "acme")
			l.Info("", "tenant", "zeta")
			l.With("tenant", "zeta").Info("")
			l.Info(text)
		},
	} {
		var out bytes.Buffer
		log(slog.New(Handler(slog.NewTextHandler(&out, nil), twoTenants())))
		if want := Mask + " " + Mask + " " + zetaSecret; !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %s, want %s", name, &out, want)
		}
	}
}
