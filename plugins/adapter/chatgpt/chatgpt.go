// Package chatgpt is the adapter for ChatGPT. Mounted, it serves the tools of
// package mcp. It also renders a plugin folder, in the Agent Plugins 1.0.0
// format, that points ChatGPT at one agent's endpoint.
package chatgpt

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/mcp"
)

const configSchema = `{
	"type": "object",
	"additionalProperties": false,
	"properties": {
		"wait_seconds": {"type": "number", "minimum": 0, "maximum": 3600, "description": "How long a call waits for the result before it returns a handle."},
		"app": {"type": "object", "description": "For render: the app, as a host publishes it."},
		"connection_id": {"type": "string", "description": "For render: the id that ChatGPT gave the endpoint."}
	}
}`

const schemas = "https://agent-plugins.org/schemas/1.0.0/"

// Plugin returns the adapter, for [guest.Register].
func Plugin() guest.Plugin {
	return guest.Plugin{Name: "chatgpt", Version: "1.0.0", ConfigSchema: configSchema, Adapter: adapter{mcp.Plugin().Adapter}}
}

type adapter struct{ guest.Adapter }

func (adapter) Render(call *guest.Call, r *abi.Render) (*abi.Rendered, error) {
	if len(r.Bindings) != 1 || r.Bindings[0].Server.URL == "" || r.Bindings[0].Server.TokenEnv != "" {
		return nil, abi.Errorf(abi.Invalid, "a ChatGPT plugin is for one agent, at a URL where its users sign in by OAuth")
	}
	b := r.Bindings[0]
	app, connection := gjson.Get(call.Config, "app"), gjson.Get(call.Config, "connection_id").Str

	server := object("type", `"streamable-http"`, "url", text(b.Server.URL))
	files := []abi.ClientFile{
		jsonFile("plugin.json", manifest(b, app, connection != "")),
		jsonFile("mcp.json", object("$schema", text(schemas+"mcp.schema.json"), "mcpServers", object(b.Name, server))),
	}
	if connection != "" {
		files = append(files, jsonFile(".app.json", object("apps", object(b.Name, object("id", text(connection))))))
	}
	actions := app.Get("actions")
	if !actions.Exists() {
		actions = gjson.Parse(`["run","resume","recover"]`)
	}
	for _, action := range actions.Array() {
		file, err := skill(b, action.Str)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return &abi.Rendered{Files: files}, nil
}

func manifest(b abi.Binding, app gjson.Result, connected bool) string {
	field := func(name string) string { return text(app.Get(name).Str) }
	description, apps := text(b.Agent.Description), ""
	if connected {
		apps = `"./.app.json"`
	}
	face := object(
		"displayName", field("display_name"), "shortDescription", description, "longDescription", description,
		"developerName", field("developer"), "category", field("category"), "defaultPrompt", app.Get("prompts").Raw,
		"websiteURL", field("website_url"), "privacyPolicyURL", field("privacy_url"), "termsOfServiceURL", field("terms_url"),
	)
	return object(
		"$schema", text(schemas+"plugin.schema.json"), "name", text(b.Name), "version", field("version"), "description", description,
		"author", object("name", field("developer")), "homepage", field("website_url"),
		"extensions", object("com.openai", object("apps", apps, "interface", face)),
	)
}

// object takes names and JSON values in turn. It leaves out an empty value, and is empty if all are.
func object(pairs ...string) string {
	var members []string
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			members = append(members, text(pairs[i])+":"+pairs[i+1])
		}
	}
	if len(members) == 0 {
		return ""
	}
	return "{" + strings.Join(members, ",") + "}"
}

// text gives a JSON string, or nothing for an empty one.
func text(s string) string {
	if s == "" {
		return ""
	}
	return string(gjson.AppendJSONString(nil, s))
}

func jsonFile(path, document string) abi.ClientFile {
	return abi.ClientFile{Path: path, Text: gjson.Get(document, "@pretty").Raw}
}
