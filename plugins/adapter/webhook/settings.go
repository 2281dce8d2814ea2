package webhook

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	github = "github"
	slack  = "slack"
)

const configSchema = `{
	"type": "object",
	"additionalProperties": false,
	"properties": {
		"sender": {"enum": ["standard-webhooks", "github", "slack"], "description": "Where a request has its delivery id and its event."},
		"key_header": {"type": "string", "pattern": "^[\\w-]+$", "description": "The header that has the delivery id."},
		"key_field": {"$ref": "#/$defs/field", "description": "The field that has the delivery id."},
		"events": {"type": "array", "minItems": 1, "items": {"type": "string", "minLength": 1}, "description": "The only events that start a run."},
		"task": {"type": "string", "minLength": 1, "description": "The task, unless task_field gives one."},
		"task_field": {"$ref": "#/$defs/field", "description": "The field that has the task."},
		"context": {"$ref": "#/$defs/fields", "description": "The fields that the agent gets, in place of the whole payload."},
		"echo": {"$ref": "#/$defs/fields", "description": "The fields that are delivered with the result."},
		"format": {"enum": ["json", "slack"], "description": "The form of a delivered result."}
	},
	"dependentSchemas": {"key_header": {"properties": {"key_field": false}}},
	"$defs": {
		"field": {"type": "string", "pattern": "^[\\w-]+(\\.[\\w-]+)*$"},
		"fields": {"type": "object", "additionalProperties": {"$ref": "#/$defs/field"}}
	}
}`

type settings struct {
	// sender is never guessed from a request, where an unsigned header could then choose the key.
	sender              string
	keyHeader, keyField string
	task, taskField     string
	format              string
	events              []gjson.Result
	// context and echo map names to fields.
	context, echo gjson.Result
}

func settingsOf(config string) *settings {
	c := gjson.Parse(config).Map()
	return &settings{
		sender: c["sender"].Str, keyHeader: strings.ToLower(c["key_header"].Str), keyField: c["key_field"].Str,
		task: c["task"].Str, taskField: c["task_field"].Str, format: c["format"].Str,
		events: c["events"].Array(), context: c["context"], echo: c["echo"],
	}
}

// wants lets "issues" stand for "issues.opened" too.
func (s *settings) wants(event string) bool {
	return len(s.events) == 0 || slices.ContainsFunc(s.events, func(e gjson.Result) bool { return strings.HasPrefix(event+".", e.Str+".") })
}
