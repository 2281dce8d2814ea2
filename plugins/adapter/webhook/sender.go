package webhook

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/abi"
)

// A hook is a request, in the same terms for every sender.
type hook struct {
	// idPlace says where id should have been.
	id, idPlace string
	event       string
	payload     gjson.Result
	// text is what a person said to the agent.
	text string
	// challenge is to be sent back. chatter needs only an acknowledgement.
	challenge string
	chatter   bool
}

func (s *settings) read(r *abi.ClientRequest, payload gjson.Result) (h hook) {
	var header, field string
	switch s.sender {
	case github:
		h, header = fromGitHub(r, payload), "x-github-delivery"
	case slack:
		// Only an event has an event_id. A command or an interaction has a trigger_id.
		if h, field = fromSlack(payload), "trigger_id"; payload.Get("event").IsObject() {
			field = "event_id"
		}
	default:
		h, header = hook{payload: payload, event: payload.Get("type").Str}, "webhook-id"
	}
	if s.keyHeader != "" || s.keyField != "" {
		header, field = s.keyHeader, s.keyField
	}
	if header != "" {
		h.id, h.idPlace = r.Header(header), "the header "+header
	} else {
		h.id, h.idPlace = textOf(h.payload.Get(field)), "the field "+field
	}
	return h
}

func fromGitHub(r *abi.ClientRequest, payload gjson.Result) hook {
	h := hook{payload: payload, event: r.Header("x-github-event")}
	h.chatter = h.event == "ping"
	if action := payload.Get("action").Str; action != "" {
		h.event += "." + action
	}
	return h
}

func fromSlack(payload gjson.Result) hook {
	kind, event := payload.Get("type").Str, payload.Get("event")
	h := hook{
		// The token vouches for Slack, and whoever has a response URL can post as the app.
		payload: without(payload, "token", "response_url", "response_urls"),
		event:   cmp.Or(event.Get("type").Str, payload.Get("command").Str, kind),
		text:    strings.TrimSpace(cmp.Or(asTyped(event.Get("text").Str), payload.Get("text").Str)),
	}
	if kind == "url_verification" {
		h.challenge = payload.Get("challenge").Str
	}
	// A delivered result is a bot's message, and must not start the next run. Nor must a change to it.
	byBot := cmp.Or(event.Get("bot_id").Str, event.Get("message.bot_id").Str) != ""
	h.chatter = byBot || kind == "app_rate_limited" || payload.Get("ssl_check").Exists()
	return h
}

// asTyped undoes the three escapes that Slack puts in a message.
func asTyped(text string) string {
	for _, pair := range [][2]string{{"&lt;", "<"}, {"&gt;", ">"}, {"&amp;", "&"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}
