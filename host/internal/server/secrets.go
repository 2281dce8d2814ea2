package server

import (
	"context"
	"net/http"

	"github.com/holdfast/holdfast/host/api"
)

func (s *server) listSecrets(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	return answer[api.Vault](w)(s.Service.Secrets(r.Context(), by))
}

// onSecret serves a request that names a secret in its URL.
func onSecret(do func(context.Context, api.Caller, api.SecretRef) (api.Secret, error)) Route {
	return func(w http.ResponseWriter, r *http.Request, by api.Caller) error {
		q := r.URL.Query()
		ref := api.SecretRef{Name: r.PathValue("name"), Subject: q.Get("subject")}
		// Taken as left out, either would have the request act on something else.
		if q.Has("subject") && ref.Subject == "" || q.Has("if_version") && q.Get("if_version") == "" {
			return api.Errorf(api.CodeInvalidRequest, "subject and if_version cannot be empty; give a value, or leave them out")
		}
		if q.Has("if_version") {
			version, err := count("if_version", q.Get("if_version"))
			if err != nil {
				return err
			}
			ref.IfVersion = &version
		}
		return answer[api.Secret](w)(do(r.Context(), by, ref))
	}
}

func (s *server) setSecret(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var value api.SecretValue
	if err := s.readJSON(r, &value); api.CodeOf(err) == api.CodeInvalidRequest {
		// The reader's own words may quote a value, which is not yet known, and so not masked.
		return api.Errorf(api.CodeInvalidRequest, `the body must be JSON, as {"value": "TEXT"} or {"fields": {"NAME": "TEXT"}}`)
	} else if err != nil {
		return err
	}
	return onSecret(func(ctx context.Context, by api.Caller, ref api.SecretRef) (api.Secret, error) {
		return s.Service.SetSecret(ctx, by, ref, value)
	})(w, r, by)
}

func (s *server) rotate(w http.ResponseWriter, r *http.Request, by api.Caller) (err error) {
	var n api.NewRotation
	if n.ID, err = idempotencyKey(r.Header); err != nil {
		return err
	}
	if err := s.readJSON(r, &n); err != nil {
		return err
	}
	receipt, err := s.Service.Rotate(r.Context(), by, n)
	if receipt.Replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	return answer[api.Rotation](w)(receipt, err)
}

func (s *server) shred(w http.ResponseWriter, r *http.Request, by api.Caller) error {
	var body struct {
		Tenant string `json:"tenant"`
		Reason string `json:"reason"`
	}
	if err := s.readJSON(r, &body); err != nil {
		return err
	}
	// Nothing else in the request names what it destroys, and a token is easily mixed up.
	if body.Tenant != by.Tenant {
		return api.Errorf(api.CodeInvalidRequest, `to shred the vault for good, give its "tenant", which for this token is %q`, by.Tenant)
	}
	return answer[api.Vault](w)(s.Service.Shred(r.Context(), by, body.Reason))
}
