package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/host/api"
	core "github.com/holdfast/holdfast/host/internal/server"
	"github.com/holdfast/holdfast/internal/typeschema"
)

const schemaPrefix = "#/components/schemas/"

func ref(name string) *schema { return &schema{Ref: schemaPrefix + name} }

func text(description string) *schema { return &schema{Type: "string", Description: description} }

func list(description string) *schema {
	return &schema{Type: "array", Items: text(""), Description: description}
}

type members = map[string]*schema

func object(description string, properties members, required ...string) *schema {
	return &schema{Type: "object", Description: description, Properties: properties, Required: required}
}

// closed refuses unknown members, as the server does in a request.
func closed(s *schema) *schema {
	s.AdditionalProperties = &schema{Not: &schema{}}
	return s
}

func schemas(apiDir string) (typeschema.Definitions, error) {
	source, err := typeschema.Parse(apiDir, schemaPrefix)
	if err != nil {
		return nil, err
	}
	requests := []string{"Submission", "Answer", "Resolution", "Revocation", "NewThread", "NewFork", "SecretValue", "NewRotation"}
	replies := []string{"RunPage", "Deletion", "EventPage", "Leases", "ThreadPage", "AgentList", "Vault", "Rotation", "PluginList"}
	defs, err := source.Define(slices.Concat(requests, replies)...)
	if err != nil {
		return nil, err
	}
	for _, name := range requests {
		closed(defs[name])
	}
	for _, def := range defs {
		enumerate(def)
	}

	// What the Go types do not say.
	defs["EventType"].Examples, defs["EventType"].Enum = defs["EventType"].Enum, nil
	defs["Answer"].Required = nil
	submission := defs["Submission"].Properties
	submission["context"].Type = "object"
	submission["budget"].Ref = schemaPrefix + "BudgetRequest"
	defs["BudgetRequest"] = closed(object("Bounds for one run, each of which may be left out.", defs["Budget"].CloneSchemas().Properties))

	defs["Problem"] = object("A refusal, in the form of RFC 9457.", members{
		"type":   {Type: "string", Enum: []any{"about:blank"}},
		"title":  text("The name of the status."),
		"status": {Type: "integer"},
		"code":   {Type: "string", Description: "A closed list, which is part of that of Code.", Enum: slices.DeleteFunc(slices.Clone(defs["Code"].Enum), onlyEndsRuns)},
		"detail": text("The cause and the remedy, for a person."),
		"run_id": text("The run that holds the key, for key_conflict and run_expired."),
	}, "type", "title", "status", "code", "detail")
	defs["Health"] = object("A probe's answer.", members{"status": {Type: "string", Enum: []any{"ok"}}}, "status")
	defs["ResourceMetadata"] = object("Where to get a token, in the form of RFC 9728.", members{
		"resource":                 text("The URL that a token must be for."),
		"authorization_servers":    list("The issuer."),
		"scopes_supported":         list("The scopes that a token must have."),
		"bearer_methods_supported": list(""),
		"resource_name":            text(""),
		"holdfast_app":             {Type: "object", Description: "The config's app at this path, from which `holdfast package` builds."},
	}, "resource", "authorization_servers", "bearer_methods_supported")
	return defs, nil
}

// enumerate turns constants into an enum, which more client generators understand, and their comments into a list.
func enumerate(s *schema) {
	var notes strings.Builder
	for _, value := range s.OneOf {
		if s.Enum = append(s.Enum, *value.Const); value.Description != "" {
			fmt.Fprintf(&notes, "\n- `%v`: %s", *value.Const, value.Description)
		}
	}
	if s.OneOf = nil; notes.Len() > 0 {
		s.Description += "\n" + notes.String()
	}
}

func codeOf(value any) api.Code { return api.Code(fmt.Sprint(value)) }

// onlyEndsRuns tells the codes that have no status of their own.
func onlyEndsRuns(value any) bool {
	faults := []api.Code{api.CodeRecordDamaged, api.CodePluginFailed, api.CodeInternal}
	return core.StatusOf(codeOf(value)) == http.StatusInternalServerError && !slices.Contains(faults, codeOf(value))
}

func responseName(status int) string { return strings.ReplaceAll(http.StatusText(status), " ", "") }

// refusals has a response for each status, with the codes that have it.
func refusals(defs typeschema.Definitions) map[string]response {
	codes := map[int][]any{}
	for _, value := range defs["Problem"].Properties["code"].Enum {
		status := core.StatusOf(codeOf(value))
		codes[status] = append(codes[status], value)
	}
	problem := func(description string, s *schema) response {
		return response{
			Description: description, Content: content{"application/problem+json": {s}},
			Headers: map[string]parameter{identityHeader: identityReply(false)},
		}
	}
	all := map[string]response{"Problem": problem("Any other refusal.", ref("Problem"))}
	for status, values := range codes {
		r := problem(http.StatusText(status), &schema{AllOf: []*schema{ref("Problem"), {Properties: members{"code": {Enum: values}}}}})
		switch status {
		case http.StatusUnauthorized:
			r.Headers["WWW-Authenticate"] = parameter{Description: "The challenge of RFC 6750.", Required: true, Schema: text("")}
		case http.StatusConflict, http.StatusTooManyRequests, http.StatusServiceUnavailable:
			r.Headers["Retry-After"] = parameter{
				Description: "The seconds after which to repeat the same request.", Required: status != http.StatusConflict, Schema: count(),
			}
		}
		all[responseName(status)] = r
	}
	return all
}
