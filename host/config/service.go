package config

import (
	"cmp"
	"time"
)

// A Service is an endpoint that Go tools may lease. Its Timeout bounds one request.
type Service struct{ Endpoint }

func (s Service) withDefaults() Service {
	s.Timeout = cmp.Or(s.Timeout, Duration(time.Minute))
	return s
}

func (v *validator) service(k key, s Service) {
	if s.URL == "" {
		v.add(k.with("url"), "is missing: give the address that requests may go to")
	}
	v.endpoint(k, s.Endpoint)
}

// leaseLimit refuses one so short that a lease could end before its first call.
func (v *validator) leaseLimit(k key, limit Duration) {
	if 0 < limit && limit < Duration(time.Second) {
		v.add(k, `must be at least "1s"`)
	}
}
