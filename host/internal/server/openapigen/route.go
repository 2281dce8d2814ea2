package main

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

const identityHeader = "Holdfast-Identity"

// A route is an operation, without what all have in common.
type route struct {
	// pattern is the method and the path.
	pattern, id, summary, description string
	// role is the least that it takes, and is empty if it needs no token.
	role    api.Role
	params  []parameter
	body    *requestBody
	replies map[int]response
	// refusals are the statuses besides those of every route that takes a token, or a body.
	refusals []int
}

func (r route) addTo(doc *document) {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := operation{
		ID: r.id, Tags: []string{"host"}, Summary: r.summary, Description: r.description,
		Parameters: r.params, RequestBody: r.body, Responses: map[string]response{"default": {Ref: "#/components/responses/Problem"}},
	}
	if rest, versioned := strings.CutPrefix(path, "/v1/"); versioned {
		op.Tags[0], _, _ = strings.Cut(rest, "/")
	}
	refusals := r.refusals
	if r.body != nil {
		refusals = append(refusals, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests)
	}
	always := map[string]parameter{}
	if r.role == "" {
		op.Security = []requirement{}
	} else {
		op.Description = strings.TrimSpace(r.description + " It takes the role " + string(r.role) + ".")
		op.Parameters = append(slices.Clip(op.Parameters), header(identityHeader, "That of an earlier reply. The request is refused if it is no longer the host's."))
		always[identityHeader] = identityReply(true)
		refusals = append(refusals, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
			http.StatusPreconditionFailed, http.StatusInternalServerError, http.StatusServiceUnavailable)
	}
	for status, reply := range r.replies {
		own := reply.Headers
		reply.Headers = maps.Clone(always)
		maps.Copy(reply.Headers, own)
		op.Responses[strconv.Itoa(status)] = reply
	}
	for _, status := range refusals {
		op.Responses[strconv.Itoa(status)] = response{Ref: "#/components/responses/" + responseName(status)}
	}
	if doc.Paths[path] == nil {
		doc.Paths[path] = map[string]operation{}
	}
	doc.Paths[path][strings.ToLower(method)] = op
}

func identityReply(required bool) parameter {
	return parameter{Description: "Stands for the store, the tenant and the subject, once the caller is known.", Required: required, Schema: text("")}
}

func count() *schema { return &schema{Type: "integer", Minimum: new(0.0)} }

func inPath(name, description string) parameter {
	return parameter{Name: name, In: "path", Description: description, Required: true, Schema: text("")}
}

// query describes text if s is nil.
func query(name, description string, s *schema) parameter {
	return parameter{Name: name, In: "query", Description: description, Schema: cmp.Or(s, text(""))}
}

func header(name, description string) parameter {
	return parameter{Name: name, In: "header", Description: description, Schema: text("")}
}

func key(required bool, description string) parameter {
	p := header("Idempotency-Key", description+" 1 to 255 printable ASCII characters, bare or in double quotes.")
	p.Required = required
	return p
}

func jsonOf(s *schema) content { return content{"application/json": {s}} }

func needs(s *schema) *requestBody { return &requestBody{Required: true, Content: jsonOf(s)} }

func mayHave(s *schema) *requestBody { return &requestBody{Content: jsonOf(s)} }

func reply(description, name string) response {
	return response{Description: description, Content: jsonOf(ref(name))}
}

func (r response) with(headers map[string]parameter) response {
	r.Headers = headers
	return r
}

func ok(r response) map[int]response { return map[int]response{http.StatusOK: r} }

func made(anew, before response) map[int]response {
	return map[int]response{http.StatusCreated: anew, http.StatusOK: before}
}
