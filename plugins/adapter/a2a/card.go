package a2a

import (
	"cmp"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// cardVersion never changes, since a client may take another for another agent.
const cardVersion = "1.0.0"

func card(agent *abi.Agent, url string) string {
	description := cmp.Or(agent.Description, "The agent "+agent.Name+".")
	use := description
	if len(agent.Exclusions) > 0 {
		use += "\nDo not use it for: " + strings.Join(agent.Exclusions, "; ")
	}
	if len(agent.RequiredContext) > 0 {
		use += "\nA message needs a data part with: " + strings.Join(agent.RequiredContext, ", ")
	}
	if agent.NeedsConfirmation {
		use += "\nIt can change things, and starts only if the message's metadata has \"" + confirmKey + `": true.`
	}
	// A skill must have a tag.
	name := member.Quote(agent.Name)
	tags := []string{name}
	for _, capability := range agent.Capabilities {
		tags = append(tags, member.Quote(capability))
	}
	return `{"name":` + name + `,"description":` + member.Quote(description) + `,"version":"` + cardVersion + `",` +
		`"supportedInterfaces":[{"url":` + member.Quote(url) + `,"protocolBinding":"JSONRPC","protocolVersion":"` + protocolVersion + `"}],` +
		`"capabilities":{"streaming":true,"pushNotifications":false},` +
		`"securitySchemes":{"bearer":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}},"securityRequirements":[{"schemes":{"bearer":{"list":[]}}}],` +
		`"defaultInputModes":["text/plain","application/json"],"defaultOutputModes":["text/plain"],` +
		`"skills":[{"id":` + name + `,"name":` + name + `,"description":` + member.Quote(use) + `,"tags":` + member.Array(tags) + `}]}`
}
