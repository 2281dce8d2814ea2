package outbound

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host/api"
)

// learn gives A's tenant a secret, which the calls under way do not know.
func (p *pair) learn(value string) {
	p.a.host.live.Current().Secrets.SetTenant(caller.Tenant, []string{value})
}

func TestANewSecretIsKeptOutOfACheckpoint(t *testing.T) {
	eachLink(t, func(t *testing.T, p *pair) {
		p.between(func(r *http.Request) (*http.Response, error) {
			resp, err := p.b.RoundTrip(r)
			for _, run := range p.b.runs() {
				p.learn(run.ID)
			}
			return resp, err
		})
		run := p.a.after(time.Minute, p.begin("far", "task").ID)
		equal(t, "the run has it", strings.Contains(fmt.Sprint(run.Remote), p.onlyOnB().ID), false)
	})
}

func TestANewSecretIsMaskedInWhyBIsAway(t *testing.T) {
	// It is longer than a reason may be.
	value := strings.Repeat("Zq7Kp2Wm9Xv4", 100)
	for _, cancel := range []bool{false, true} {
		eachLink(t, func(t *testing.T, p *pair) {
			id := p.begin("far", "hang").ID
			p.between(func(*http.Request) (*http.Response, error) {
				p.learn(value)
				return nil, errors.New("no: " + value)
			})
			if cancel {
				must(p.a.host.Cancel(t.Context(), caller, id))
			}
			run := p.a.after(time.Hour, id)
			equal(t, "it has ended", run.State == api.Cancelled, cancel)
			mentions(t, fmt.Sprint(run.Note, run.Remote), "no: [REDACTED]")
		})
	}
}
