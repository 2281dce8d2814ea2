package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
)

func TestAGoToolLeasesAServiceAndASecret(t *testing.T) {
	f := newFixture(t)
	got := make(chan string, 10)
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- fmt.Sprint(r.Method, " ", r.URL, " ", r.Header["X-Key"], r.Header["Idempotency-Key"], " ", string(body))
		fmt.Fprint(w, "paid with ", r.Header.Get("X-Key"))
	}))
	defer bank.Close()
	f.cfg.Secrets["bank_key"] = config.Secret{Vault: true}
	f.cfg.Services = map[string]config.Service{"bank": {Endpoint: config.Endpoint{URL: bank.URL + "/v1", Secret: "bank_key", SecretHeader: "X-Key"}}}
	calls, finish := make(chan *host.Call), make(chan struct{})
	give(f, host.ToolSpec{Name: "pay", Services: []string{"bank"}, Secrets: []string{"bank_key"}}, func(_ context.Context, call *host.Call, _ none) (string, error) {
		calls <- call
		<-finish
		return "paid", nil
	})
	f.script("task", []call{"pay"}, []call{"pay"})
	c, ctx := f.open(), t.Context()
	set := func(subject, value string) {
		ok(c.SetSecret(ctx, api.SecretRef{Name: "bank_key", Subject: subject}, api.SecretValue{Value: value}))(t)
	}
	rejected := func(err error, words string) {
		t.Helper()
		same(t, "the call was rejected", errors.Is(err, host.ErrRejected), true)
		mentions(t, err.Error(), words)
	}
	set("", "the-tenant's-bank-key")
	id := f.submit(f.host.As(client), "helper", "task").ID
	call := <-calls

	service := ok(call.Service("bank", host.LeaseLimits{Lifetime: 10 * time.Minute}))(t)
	payment := host.ServiceRequest{Method: http.MethodPost, Path: "/pay?n=1", Header: http.Header{"Idempotency-Key": {"k"}}, Body: []byte("{}")}
	same(t, "the reply", string(ok(service.Send(ctx, payment))(t).Body), "paid with [REDACTED]")
	same(t, "the request", <-got, "POST /v1/pay?n=1 [the-tenant's-bank-key] [k] {}")
	set(client.Subject, "the-subject's-bank-key")
	same(t, "the reply", string(ok(service.Send(ctx, host.ServiceRequest{}))(t).Body), "paid with [REDACTED]")
	same(t, "the request", <-got, "GET /v1 [the-subject's-bank-key] [] ")
	_, err := service.Send(ctx, host.ServiceRequest{Header: http.Header{"X-Key": {"mine"}}})
	rejected(err, "only the host may set")

	key := ok(call.Secret("bank_key", host.LeaseLimits{}))(t)
	check := func(_ context.Context, fields map[string]string) error {
		same(t, "the fields", fields, map[string]string{api.DefaultField: "the-subject's-bank-key"})
		return nil
	}
	same(t, "the errors of two uses", errors.Join(key.Use(ctx, check), key.Use(ctx, check)), nil)
	_, err = call.Secret("key", host.LeaseLimits{})
	rejected(err, "ToolSpec")
	_, err = call.Secret("bank_key", host.LeaseLimits{Idle: -1})
	rejected(err, "negative")
	_, err = new(host.Call).Service("bank", host.LeaseLimits{})
	rejected(err, "only a call that the host made")
	leases := ok(c.Leases(ctx, id))(t).Leases
	same(t, "the number of leases", len(leases), 3)
	same(t, "the service's lifetime", leases[1].EndsAt.Sub(leases[1].TakenAt), 10*time.Minute)

	for _, subject := range []string{"", client.Subject} {
		ok(c.DeleteSecret(ctx, api.SecretRef{Name: "bank_key", Subject: subject}))(t)
	}
	_, err = service.Send(ctx, payment)
	rejected(err, "is not set")
	rejected(key.Use(ctx, check), "is not set")
	same(t, "the requests since", len(got), 0)

	ok(c.Revoke(ctx, id, api.Revocation{Resource: api.ServiceResource("bank")}))(t)
	close(finish)
	f.wait(c, id, api.Paused)
	c = f.open()
	same(t, "the revocations", ok(c.Leases(ctx, id))(t).Revoked, []api.Revoked{{Run: id, Resource: "service:bank"}})
	ok(c.Resume(ctx, id))(t)
	<-calls
	f.wait(c, id, api.Succeeded)
}

func TestLeasesMustFitTheConfig(t *testing.T) {
	f := newFixture(t)
	f.cfg.Services = map[string]config.Service{"bank": {Endpoint: config.Endpoint{Secret: "none"}}}
	f.cfg.Limits.LeaseIdle, f.cfg.Limits.LeaseLifetime = 1, 1
	refused(t, f.tryOpen(), "", "services.bank.url", "services.bank.secret", "lease_idle", "lease_lifetime")

	f.cfg.Services, f.cfg.Limits = nil, config.Limits{}
	for _, spec := range []host.ToolSpec{{Name: "service", Services: []string{"key"}}, {Name: "secret", Secrets: []string{"bank"}}} {
		f.opts.Tools = []host.Tool{host.NewTool(spec, func(context.Context, *host.Call, none) (string, error) { return "", nil })}
		refused(t, f.tryOpen(), "", spec.Name+":"+strings.Join(append(spec.Services, spec.Secrets...), ""), "not in the config")
	}
}
