package egress

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/holdfast/holdfast/abi"
)

// ErrUnknownFraming marks a request for a framing that this host lacks.
var ErrUnknownFraming = errors.New("this host does not know the framing")

// A Request is a plugin's request that has passed its checks.
type Request struct {
	endpoint *Endpoint
	method   string
	url      *url.URL
	header   http.Header
	body     []byte
	framing  abi.Framing
}

// Prepare checks a plugin's request and sends nothing, so that the caller can
// refuse a bad one before it commits the intent.
func (e *Endpoint) Prepare(r *abi.HTTPRequest) (*Request, error) {
	switch r.Framing {
	case "", abi.FrameWhole, abi.FrameSSE, abi.FrameLines, abi.FrameRaw:
	default:
		return nil, fmt.Errorf("%w %q", ErrUnknownFraming, r.Framing)
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
	default:
		return nil, fmt.Errorf("the method must be GET, HEAD, POST, PUT, PATCH or DELETE, not %q", r.Method)
	}
	u, err := e.resolve(r.Path)
	if err != nil {
		return nil, fmt.Errorf("the path %w: %q", err, r.Path)
	}
	header := e.header()
	for _, h := range r.Headers {
		switch {
		case !ValidHeader(h):
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", h.Name)
		case transportHeader(h.Name) || fold(h.Name) == "authorization" || fold(h.Name) == fold(e.credential.Name):
			return nil, fmt.Errorf("only the host may set the header %q", h.Name)
		case fold(h.Name) == "user-agent":
			header.Set(h.Name, h.Value)
		default:
			header.Add(h.Name, h.Value)
		}
	}
	return &Request{endpoint: e, method: r.Method, url: u, header: header, body: r.Body, framing: r.Framing}, nil
}

// resolve appends a path and query to the endpoint's URL. They are never parsed
// as a URL, so nothing in them can become a scheme or a host.
func (e *Endpoint) resolve(ref string) (*url.URL, error) {
	u := *e.url
	path, query, _ := strings.Cut(ref, "?")
	if !fitsRequestLine(ref) {
		return nil, errors.New("must have spaces, control characters and # percent-encoded")
	}
	// Appending a URL would be harmless, but not what the plugin meant.
	if scheme, _, ok := strings.Cut(strings.ToLower(path), "//"); ok && (scheme == "" || scheme == "http:" || scheme == "https:") {
		return nil, errors.New("names an origin, and only the configured url can be reached")
	}
	if path != "" {
		u.RawPath = strings.TrimSuffix(u.EscapedPath(), "/") + "/" + strings.TrimPrefix(path, "/")
		var err error
		if u.Path, err = url.PathUnescape(u.RawPath); err != nil {
			return nil, errors.New("has a malformed % escape")
		}
		if climbs(path) {
			return nil, errors.New("must stay under the configured url")
		}
	}
	if query != "" {
		added, err := url.ParseQuery(query)
		if err != nil {
			return nil, errors.New("has a malformed query")
		}
		for key := range u.Query() {
			if added.Has(key) {
				return nil, errors.New("repeats a query parameter of the configured url")
			}
		}
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+query, "&")
	}
	return &u, nil
}

// climbs reports whether some server could find a ".." segment in path. Servers
// differ: some decode twice, take \ for /, or drop what follows a semicolon.
func climbs(path string) bool {
	decode := strings.NewReplacer("%2e", ".", "%2f", "/", "%5c", "/", `\`, "/", "%3b", ";", "%25", "%")
	for segment := range strings.SplitSeq(decode.Replace(decode.Replace(strings.ToLower(path))), "/") {
		if name, _, _ := strings.Cut(segment, ";"); name == ".." {
			return true
		}
	}
	return false
}

// transportHeader reports whether a field steers the connection or the coding of
// a body. Accept-Encoding is one: a compressed echo of a secret cannot be masked.
func transportHeader(name string) bool {
	switch name = fold(name); name {
	case "host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade",
		"http2-settings", "content-length", "expect", "accept-encoding":
		return true
	}
	return strings.HasPrefix(name, "proxy-")
}

// fold gives one spelling to names that a server may take for the same.
func fold(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// ValidHeader reports whether HTTP can carry a plugin's header.
func ValidHeader(h abi.Header) bool { return validHeaderName(h.Name) && validHeaderValue(h.Value) }

func validHeaderName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

func validHeaderValue(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

// fitsRequestLine reports whether s can stand in a request line as it is.
func fitsRequestLine(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r == 0x7f || r == '#' })
}
