package loader

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/config"
	"github.com/holdfast/holdfast/host/internal/catalog"
	"github.com/holdfast/holdfast/host/internal/signature"
)

func (o *offer) has(feature abi.Feature) bool {
	return slices.Contains(o.info.Features, string(feature))
}

func (b *build) mount(plugin catalog.Plugin, o *offer, spec config.Adapter) (a catalog.Adapter, err error) {
	a = catalog.Adapter{Plugin: plugin, HTTP: o.has(abi.FeatureHTTP), ConfirmWrites: spec.ConfirmWrites, Agent: spec.Agent}
	if spec.Deliver.URL != "" && !o.has(abi.FeatureDeliver) && o.info.Error == "" {
		return a, fmt.Errorf("adapter %q delivers no results; remove deliver, or use an adapter that does", o.info.Name)
	}
	if a.Deliver, err = b.endpoint(spec.Deliver); err != nil {
		return a, fmt.Errorf("deliver: %w", err)
	}
	// A result goes to the operator's address, so no tenant's secret stands in for this one.
	a.Deliver = a.Deliver.With(b.setup.secrets[spec.Deliver.Secret])
	if spec.Signature != nil {
		a.Signer = api.Caller{Tenant: spec.Tenant, Subject: spec.Subject, Role: api.RoleClient}
		a.Signature, err = b.scheme(spec.Signature)
	}
	return a, err
}

func (b *build) scheme(s *config.Signature) (*signature.Scheme, error) {
	secret := b.setup.secrets[s.Secret]
	key := []byte(secret)
	if s.SecretEncoding == "base64" {
		encoded := strings.TrimPrefix(secret, "whsec_")
		b.secrets.Add(encoded)
		var err error
		if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil || len(key) == 0 {
			return nil, errors.New(`signature: the secret is not base64, with or without "whsec_"; copy it from the sender again`)
		}
	}
	template, err := signature.ParseTemplate(s.Template)
	return &signature.Scheme{
		Header: s.Header, Prefix: s.Prefix, Base64: s.Encoding == "base64", Template: template,
		TimestampHeader: s.TimestampHeader, Tolerance: time.Duration(s.Tolerance), Key: key,
	}, err
}
