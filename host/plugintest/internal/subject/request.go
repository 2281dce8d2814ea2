package subject

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/plugintest/internal/script"
)

// RequestSteps returns the steps about the request that a plugin has given the
// host to send: a provider's, or an adapter's delivery.
func RequestSteps(ofRequest func(check func(*abi.HTTPRequest) error) error) []script.Step {
	const body = "the request's body"
	return []script.Step{
		{Form: `it sends METHOD "PATH"`, Do: func(method, path string) error {
			return ofRequest(func(r *abi.HTTPRequest) error {
				return script.Same("the request differs", method+" "+path, r.Method+" "+r.Path)
			})
		}},
		{Form: `the request's header "NAME" is TEXT`, Do: func(name, want string) error {
			return ofRequest(func(r *abi.HTTPRequest) error { return WantHeader("the request", r.Headers, name, want) })
		}},
		{Form: "the request's body is JSON", Do: func(want script.JSON) error {
			return ofRequest(func(r *abi.HTTPRequest) error { return want.Is(body, string(r.Body)) })
		}},
		{Form: "the request's body has JSON", Do: func(want script.JSON) error {
			return ofRequest(func(r *abi.HTTPRequest) error { return want.In(body, string(r.Body)) })
		}},
		{Form: "the request's body contains TEXT", Do: func(want string) error {
			return ofRequest(func(r *abi.HTTPRequest) error { return script.Contains(body, want, string(r.Body)) })
		}},
	}
}

// Values returns those of the headers that have the name.
func Values(headers []abi.Header, name string) (values []string) {
	for _, h := range headers {
		if strings.EqualFold(h.Name, name) {
			values = append(values, h.Value)
		}
	}
	return values
}

// WantHeader returns an error unless the headers of what have this one.
func WantHeader(what string, headers []abi.Header, name, want string) error {
	values := Values(headers, name)
	if values == nil {
		return fmt.Errorf("%s has no header %q; it has %v", what, name, headers)
	}
	return script.Same("the header differs", want, strings.Join(values, ", "))
}

var absoluteURL = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*:)?//`)

// CheckRequest finds what the host would send, but the author cannot have meant.
func CheckRequest(r *abi.HTTPRequest) error {
	if absoluteURL.MatchString(r.Path) {
		return fmt.Errorf("its request names an origin, in %q: give only a path, which the host adds to the operator's url", r.Path)
	}
	const remedy = "leave it out; the host adds the operator's secret, in the header that secret_header names"
	for _, h := range r.Headers {
		if isCredential(h.Name) {
			return fmt.Errorf("its request has a credential in the header %q: %s", h.Name, remedy)
		}
	}
	_, rawQuery, _ := strings.Cut(r.Path, "?")
	query, _ := url.ParseQuery(rawQuery) // the host refuses a malformed one
	for name := range query {
		if name == "key" || isCredential(name) {
			return errors.New("its request has a credential in the query parameter " + name + ": " + remedy)
		}
	}
	return nil
}
