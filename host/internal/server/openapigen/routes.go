package main

import (
	"net/http"
	"slices"

	"github.com/holdfast/holdfast/host/api"
)

const (
	notFound      = http.StatusNotFound
	conflict      = http.StatusConflict
	gone          = http.StatusGone
	unprocessable = http.StatusUnprocessableEntity
)

func routes() []route {
	return slices.Concat(runRoutes(), threadRoutes(), agentRoutes(), secretRoutes(), pluginRoutes(), hostRoutes())
}

func paged(filters ...parameter) []parameter {
	limit := count()
	limit.Maximum = new(500.0)
	return append(filters,
		query("limit", "The most that the page may have; 50 if left out or 0.", limit),
		query("cursor", "The next_cursor of the page before, for the same caller and filter.", nil))
}

func replayed(required bool) parameter {
	return parameter{Description: "An earlier request with this key did the work.", Required: required, Schema: &schema{Type: "string", Enum: []any{"true"}}}
}

func runRoutes() []route {
	id := inPath("id", "The run's id.")
	wait := query("wait", "A duration with its unit, such as 30s. The reply comes when the run is neither queued nor running, or when the time is up.", nil)
	location := parameter{Description: "The run, relative to the request's URL.", Required: true, Schema: text("")}
	theRun, theLeases := ok(reply("The run.", "Run")), ok(reply("The leases and revocations.", "Leases"))
	absent, changing := []int{notFound, gone}, []int{notFound, conflict, gone}
	lastEvent := header("Last-Event-ID", "The offset to start after, in place of the parameter after.")
	lastEvent.Schema = count()
	events := reply("The events.", "EventPage")
	events.Content["text/event-stream"] = media{text("Server-sent events. Each has an offset as its id, and an Event in JSON as its data. " +
		"An error after the first byte ends the stream with a comment that holds a Problem.")}
	return []route{{
		pattern: "POST /v1/runs", id: "submitRun", summary: "Submit a run", role: api.RoleClient,
		description: "The same key and request always give the same run. After a 429, a 503 or no reply, repeat both.",
		params:      []parameter{key(true, "Names the request among the caller's."), wait}, body: needs(ref("Submission")),
		replies: made(
			reply("The new run.", "Run").with(map[string]parameter{"Location": location}),
			reply("The run that the key was admitted as.", "Run").with(map[string]parameter{"Location": location, "Idempotent-Replayed": replayed(true)})),
		refusals: []int{notFound, conflict, gone, unprocessable},
	}, {
		pattern: "GET /v1/runs", id: "listRuns", summary: "List runs, newest first", role: api.RoleClient,
		params: paged(
			query("agent", "Only this agent's.", nil), query("state", "Only those in this state.", ref("State")),
			query("thread", "Only those of the thread with this id or name.", nil), query("parent", "Only this run's children.", nil),
			query("key", "With agent: only the one that the caller's idempotency key was admitted as.", nil)),
		replies: ok(reply("One page.", "RunPage")), refusals: absent,
	}, {
		pattern: "GET /v1/runs/{id}", id: "getRun", summary: "Read a run", role: api.RoleClient,
		params: []parameter{id, wait}, replies: theRun, refusals: absent,
	}, {
		pattern: "DELETE /v1/runs/{id}", id: "deleteRun", summary: "Delete a finished run", role: api.RoleClient,
		description: "Its key never runs again.",
		params:      []parameter{id}, replies: ok(reply("The deletion.", "Deletion")), refusals: changing,
	}, {
		pattern: "GET /v1/runs/{id}/events", id: "getEvents", summary: "Read or stream a run's events", role: api.RoleClient,
		description: "With `Accept: text/event-stream` they are streamed until the run is neither queued nor running. " +
			"If the stream ends sooner, read on from the last offset.",
		params: []parameter{id, query("after", "The offset to start after.", count()), lastEvent}, replies: ok(events), refusals: absent,
	}, {
		pattern: "POST /v1/runs/{id}/cancel", id: "cancelRun", summary: "Cancel a run and its children", role: api.RoleClient,
		params: []parameter{id}, replies: theRun, refusals: changing,
	}, {
		pattern: "POST /v1/runs/{id}/pause", id: "pauseRun", summary: "Pause a run", role: api.RoleClient,
		params: []parameter{id}, replies: theRun, refusals: changing,
	}, {
		pattern: "POST /v1/runs/{id}/resume", id: "resumeRun", summary: "Resume a paused run, or answer a waiting one", role: api.RoleClient,
		params: []parameter{id, key(false, "Makes an answer safe to repeat.")}, body: mayHave(ref("Answer")),
		replies: theRun, refusals: []int{notFound, conflict, gone, unprocessable},
	}, {
		pattern: "POST /v1/runs/{id}/resolve", id: "resolveRun", summary: "Settle a tool call of unknown outcome", role: api.RoleOperator,
		params: []parameter{id}, body: needs(ref("Resolution")), replies: theRun, refusals: changing,
	}, {
		pattern: "GET /v1/runs/{id}/leases", id: "listLeases", summary: "List the leases of a run and of those below it", role: api.RoleClient,
		params: []parameter{id}, replies: theLeases, refusals: absent,
	}, {
		pattern: "POST /v1/runs/{id}/leases/revoke", id: "revokeLease", summary: "Take a resource from a run", role: api.RoleOperator,
		params: []parameter{id}, body: needs(ref("Revocation")), replies: theLeases, refusals: changing,
	}}
}

func threadRoutes() []route {
	on := func(pattern, id, summary string, body *requestBody) route {
		return route{
			pattern: pattern, id: id, summary: summary, role: api.RoleClient, body: body,
			params:  []parameter{inPath("id", "The thread's id, or the name of one of the caller's.")},
			replies: ok(reply("The thread.", "Thread")), refusals: []int{notFound, conflict},
		}
	}
	return []route{
		{
			pattern: "POST /v1/threads", id: "createThread", summary: "Begin a thread", role: api.RoleClient, body: needs(ref("NewThread")),
			replies:  made(reply("The new thread.", "Thread"), reply("The caller's thread of that name.", "Thread")),
			refusals: []int{notFound, conflict, gone},
		},
		{
			pattern: "GET /v1/threads", id: "listThreads", summary: "List threads, newest first", role: api.RoleClient,
			params:  paged(query("agent", "Only this agent's.", nil), query("archived", "The archived threads, in place of the others.", &schema{Type: "boolean"})),
			replies: ok(reply("One page.", "ThreadPage")),
		},
		on("GET /v1/threads/{id}", "getThread", "Read a thread", nil),
		on("DELETE /v1/threads/{id}", "deleteThread", "Stop a thread and remove it", nil),
		on("POST /v1/threads/{id}/interrupt", "interruptThread", "Cancel one of a thread's runs",
			mayHave(closed(object("", members{"run": text("The run to cancel, which makes the request safe to repeat. If left out, the current one.")})))),
		on("POST /v1/threads/{id}/stop", "stopThread", "Cancel all of a thread's unfinished runs", nil),
		on("POST /v1/threads/{id}/clear-queue", "clearThreadQueue", "Cancel the runs behind a thread's current one", nil),
		on("POST /v1/threads/{id}/rename", "renameThread", "Change a thread's title", needs(closed(object("", members{"title": text("It may be empty.")}, "title")))),
		on("POST /v1/threads/{id}/archive", "archiveThread", "Close a thread to new runs", nil),
		on("POST /v1/threads/{id}/unarchive", "unarchiveThread", "Open an archived thread again", nil),
	}
}

func agentRoutes() []route {
	name, theAgent := []parameter{inPath("name", "The agent's name.")}, ok(reply("The agent.", "Agent"))
	return []route{{
		pattern: "GET /v1/agents", id: "listAgents", summary: "List agents", role: api.RoleClient,
		params:  []parameter{query("remote", "Give a remote agent that has no description its remote's.", &schema{Type: "boolean"})},
		replies: ok(reply("The agents.", "AgentList")), refusals: []int{http.StatusBadGateway},
	}, {
		pattern: "GET /v1/agents/{name}", id: "getAgent", summary: "Read an agent", role: api.RoleClient,
		params: name, replies: theAgent, refusals: []int{notFound, http.StatusBadGateway},
	}, {
		pattern: "POST /v1/agents/{name}/seal", id: "sealAgent", summary: "Retire an agent and its forks for good", role: api.RoleOperator,
		params: name, body: mayHave(closed(object("", members{"reason": text("It is kept with the seal.")}))),
		replies: theAgent, refusals: []int{notFound, conflict},
	}, {
		pattern: "POST /v1/agents/{name}/forks", id: "forkAgent", summary: "Give an agent a second name, which can be sealed alone", role: api.RoleOperator,
		params: name, body: needs(ref("NewFork")),
		replies:  made(reply("The new fork.", "Agent"), reply("That very fork, which was there.", "Agent")),
		refusals: []int{notFound, conflict, gone},
	}}
}

func secretRoutes() []route {
	ifVersion := query("if_version", "Change it only if it has this version, or with 0 if it has no value.", count())
	on := func(pattern, id, summary string, body *requestBody, more ...parameter) route {
		return route{
			pattern: pattern, id: id, summary: summary, role: api.RoleClient, body: body,
			params: append([]parameter{
				inPath("name", "The secret's name."),
				query("subject", "Whose it is. If left out, the tenant's, or for a client its own.", &schema{Type: "string", MinLength: new(1)}),
			}, more...),
			replies: ok(reply("The secret, without its value.", "Secret")), refusals: []int{notFound, conflict, gone},
		}
	}
	theVault := ok(reply("The vault, without values.", "Vault"))
	return []route{
		{pattern: "GET /v1/secrets", id: "listSecrets", summary: "List secrets", role: api.RoleClient, replies: theVault},
		on("GET /v1/secrets/{name}", "getSecret", "Describe a secret", nil),
		on("PUT /v1/secrets/{name}", "setSecret", "Commit a secret's next version", needs(ref("SecretValue")), ifVersion),
		on("DELETE /v1/secrets/{name}", "deleteSecret", "Withdraw a secret", nil, ifVersion),
		{
			pattern: "POST /v1/secrets/rotate", id: "rotateKey", summary: "Rotate the tenant's key, or the root key", role: api.RoleOperator,
			description: "The root key is only for an admin.",
			params:      []parameter{key(false, "Makes the rotation safe to repeat.")}, body: mayHave(ref("NewRotation")),
			replies:  ok(reply("The receipt.", "Rotation").with(map[string]parameter{"Idempotent-Replayed": replayed(false)})),
			refusals: []int{conflict, gone},
		},
		{
			pattern: "POST /v1/secrets/shred", id: "shredVault", summary: "Destroy the tenant's vault for good", role: api.RoleOperator,
			body:    needs(closed(object("", members{"tenant": text("The caller's own, as a confirmation."), "reason": text("It is kept with the shred.")}, "tenant"))),
			replies: theVault,
		},
	}
}

func pluginRoutes() []route {
	return []route{{
		pattern: "GET /v1/plugins", id: "listPlugins", summary: "List plugins", role: api.RoleAdmin, replies: ok(reply("The plugins.", "PluginList")),
	}, {
		pattern: "POST /v1/plugins", id: "loadPlugin", summary: "Load a Wasm module", role: api.RoleAdmin,
		params:  []parameter{query("sha256", "Refuse the module unless it has this digest.", nil)},
		body:    &requestBody{Required: true, Content: content{"application/wasm": {}}},
		replies: ok(reply("The plugins that were loaded.", "PluginList")), refusals: []int{conflict, unprocessable},
	}, {
		pattern: "DELETE /v1/plugins/{kind}/{name}", id: "unloadPlugin", summary: "Unload a plugin", role: api.RoleAdmin,
		params:  []parameter{inPath("kind", "adapter or provider."), inPath("name", "The plugin's name.")},
		replies: ok(reply("The plugins that remain.", "PluginList")), refusals: []int{notFound, conflict},
	}}
}

func hostRoutes() []route {
	const metadataPath = "/.well-known/oauth-protected-resource"
	alive, metadata := ok(reply("Yes.", "Health")), ok(reply("The metadata.", "ResourceMetadata"))
	return []route{{
		pattern: "POST /v1/backup", id: "takeBackup", summary: "Take a backup of an embedded ledger", role: api.RoleAdmin,
		replies:  ok(response{Description: "The file. It does not hold the root key.", Content: content{"application/octet-stream": {}}}),
		refusals: []int{conflict},
	}, {
		pattern: "GET /metrics", id: "getMetrics", summary: "Read the metrics", role: api.RoleAdmin,
		replies: ok(response{Description: "The metrics, for Prometheus.", Content: content{"text/plain": {text("")}}}),
	}, {
		pattern: "GET /healthz", id: "getReadiness", summary: "Ask whether the host can take work",
		replies: alive, refusals: []int{http.StatusServiceUnavailable},
	}, {
		pattern: "GET /livez", id: "getLiveness", summary: "Ask whether the process serves", replies: alive,
	}, {
		pattern: "GET /openapi.json", id: "getOpenAPI", summary: "Read this document",
		replies: ok(response{Description: "This document.", Content: jsonOf(&schema{Type: "object"})}),
	}, {
		pattern: "GET " + metadataPath, id: "getHostMetadata", summary: "Find the host's OAuth issuer",
		replies: metadata, refusals: []int{notFound},
	}, {
		pattern: "GET " + metadataPath + "/{mount}/{agent}", id: "getAgentMetadata", summary: "Find the OAuth issuer for an agent under an adapter",
		params:  []parameter{inPath("mount", "The adapter, such as mcp."), inPath("agent", "The agent's name.")},
		replies: metadata, refusals: []int{notFound},
	}}
}
