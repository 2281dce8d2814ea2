package webhook

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/abi"
	"github.com/holdfast/holdfast/abi/guest"
	"github.com/holdfast/holdfast/plugins/adapter/internal/member"
)

// Deliver gives no path, so nothing in a payload has a say in where the result goes.
func (adapter) Deliver(call *guest.Call, d *abi.Deliver) (*abi.HTTPRequest, error) {
	word := resultJSON
	if settingsOf(call.Config).format == slack {
		word = slackMessage
	}
	return &abi.HTTPRequest{Method: "POST", Headers: []abi.Header{{Name: "Content-Type", Value: "application/json"}}, Body: []byte(word(d))}, nil
}

// resultJSON leaves out what changes from one attempt to the next, since they share a key.
func resultJSON(d *abi.Deliver) string {
	run := &d.Run
	members := []string{
		`"id":` + member.Quote(run.ID), `"agent":` + member.Quote(run.Agent), `"state":` + member.Quote(run.State),
		`"output":` + member.Hole, `"truncated":` + strconv.FormatBool(run.Truncated),
	}
	if run.Error != nil {
		members = append(members, `"error":`+problemJSON(run.Error.Code, run.Error.Message))
	}
	// Another adapter may have had the mount when the run began.
	webhook := d.ReplyTo
	if !isObject(webhook) {
		webhook = "null"
	}
	return member.Fill(`{"type":`+member.Quote("run."+run.State)+`,"key":`+member.Quote(d.Key)+`,"webhook":`+webhook+`,"run":`+object(members)+`}`, run.Output)
}

// slackMessage is for an incoming webhook. Its text can neither mention anyone nor have Slack fetch a link.
func slackMessage(d *abi.Deliver) string {
	text := cmp.Or(d.Run.Output, "Run "+d.Run.ID+" "+d.Run.State+", with no output.")
	if e := d.Run.Error; e != nil {
		text = "Run " + d.Run.ID + " " + d.Run.State + ": " + e.Message + " (" + e.Code + ")"
	} else if d.Run.Truncated {
		text += "\n\n(A length limit cut this short.)"
	}
	for _, pair := range [][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return member.Fill(`{"text":`+member.Hole+`,"mrkdwn":false,"unfurl_links":false,"unfurl_media":false}`, text)
}
