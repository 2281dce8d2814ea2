package httpdoor

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/host/internal/jsonin"
	"github.com/holdfast/holdfast/host/internal/redact"
)

// request leaves out the headers that could carry a credential, and masks any in the rest of the head.
func (x *exchange) request(r *http.Request) *abi.ClientRequest {
	known := x.Redactor(nil).WithoutShapes()
	// Some clients send their token twice, and an issuer's is no known secret.
	token := r.Header.Get("Authorization")
	token = token[strings.LastIndexByte(token, ' ')+1:]
	mask := func(text string) string {
		if len(token) >= redact.MinLength {
			text = strings.ReplaceAll(text, token, redact.Mask)
		}
		text, _ = known.Text(text)
		return text
	}

	// Windows tools write a byte-order mark.
	body := bytes.TrimPrefix(x.Body, []byte("\ufeff"))
	req := &abi.ClientRequest{Method: r.Method, Mount: x.MountURL, Path: mask(x.Path), Query: mask(r.URL.RawQuery), Body: body}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		lower := strings.ToLower(name)
		if withheld(lower) || x.Adapter.Signature != nil && strings.EqualFold(name, x.Adapter.Signature.Header) {
			continue
		}
		for _, value := range r.Header[name] {
			req.Headers = append(req.Headers, abi.Header{Name: lower, Value: mask(value)})
		}
	}
	if err := jsonin.Check("the body", req.Body, x.Limits.JSONDepth); err != nil {
		req.NotJSON = x.Service.Public(x.Caller.Tenant, err).Message
	}
	return req
}

// withheld goes by words, since an embedder's hook may take its credential from any header.
func withheld(header string) bool {
	return slices.ContainsFunc([]string{"auth", "cookie", "token", "secret", "signature", "api-key", "apikey", "password", "jwt"}, func(word string) bool {
		return strings.Contains(header, word)
	})
}
