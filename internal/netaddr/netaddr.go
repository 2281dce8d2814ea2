// Package netaddr holds the rules for hosts and URLs that the host and the command share.
package netaddr

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// quotable text can stand between quotes in a header.
var quotable = regexp.MustCompile(`^[!#-\[\]-~]+$`)

// CheckPublicURL returns an error unless a URL is fit to publish and to send tokens
// to: HTTPS or loopback, with no credentials, query or fragment. It never quotes the URL.
func CheckPublicURL(text string) error {
	switch u, err := url.Parse(text); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Port() != "" && !IsPort(u.Port()):
		return errors.New(`must be an https URL with a host, such as "https://example.com"`)
	case u.User != nil:
		return errors.New("must not hold a user or a password: remove them")
	case strings.ContainsAny(text, "?#"):
		return errors.New("must not have a query or a fragment: remove the ? or # and what follows it")
	case !quotable.MatchString(text):
		return errors.New("must be plain ASCII with no space, quote or backslash: percent-encode the path, and give the host in Punycode")
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return errors.New("must be https, unless its host is loopback")
	}
	return nil
}

// IsLoopback reports whether a host, without its port, can only be this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// IsPort reports whether s is the number of a port.
func IsPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}
