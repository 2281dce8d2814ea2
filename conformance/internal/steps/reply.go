package steps

import (
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cucumber/godog"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/holdfast/holdfast/conformance/internal/client"
)

func field(reply *client.Reply, path string) string { return gjson.GetBytes(reply.Body, path).String() }

// oneOf reports whether got is among choices such as "200 or 201".
func oneOf(choices, got string) bool { return slices.Contains(strings.Split(choices, " or "), got) }

func mediaType(reply *client.Reply) string {
	media, _, _ := mime.ParseMediaType(reply.Header.Get("Content-Type")) // "" if there is none
	return media
}

// checkReply checks a reply's status and form, and its error code if one is given.
func checkReply(reply *client.Reply, statuses, code string) error {
	if !oneOf(statuses, strconv.Itoa(reply.Status)) || code != "" && field(reply, "code") != code {
		return fmt.Errorf("want %s, but %s", strings.TrimSpace(statuses+" "+code), reply)
	}
	if !gjson.ValidBytes(reply.Body) || !gjson.ParseBytes(reply.Body).IsObject() {
		return fmt.Errorf("want a JSON object, but %s", reply)
	}
	if reply.Status >= http.StatusBadRequest && (mediaType(reply) != "application/problem+json" || field(reply, "code") == "") {
		return fmt.Errorf(`want application/problem+json with a "code", but %s as %q`, reply, mediaType(reply))
	}
	return nil
}

func (w *World) onlyReply() (*client.Reply, error) {
	if len(w.replies) != 1 {
		return nil, kitErrorf("the step speaks of one reply, but there are %d", len(w.replies))
	}
	return w.replies[0], nil
}

func (w *World) replyIs(statuses, code string) error {
	reply, err := w.onlyReply()
	if err != nil {
		return err
	}
	return checkReply(reply, statuses, code)
}

func (w *World) replyHas(table *godog.Table) error {
	reply, err := w.onlyReply()
	if err != nil {
		return err
	}
	return w.compareFields(reply, table)
}

func (w *World) replySays(verb, text string) error {
	reply, err := w.onlyReply()
	if err != nil {
		return err
	}
	return w.checkText(fmt.Sprint("the reply to ", reply.Request), string(reply.Body), verb, text)
}

func (w *World) compareFields(reply *client.Reply, table *godog.Table) error {
	rows, err := w.rows(table)
	if err != nil {
		return err
	}
	want, got := map[string]string{}, map[string]string{}
	for _, row := range rows {
		want[row["field"]], got[row["field"]] = row["value"], field(reply, row["field"])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the reply to %s differs (-want +got):\n%s", reply.Request, diff)
	}
	return nil
}

func (w *World) repliesAre(howMany, statuses string) error {
	if len(w.replies) == 0 {
		return kitErrorf("there are no replies")
	}
	got, matching := map[int]int{}, 0
	for _, reply := range w.replies {
		got[reply.Status]++
		if oneOf(statuses, strconv.Itoa(reply.Status)) {
			matching++
		}
	}
	if matching != number(howMany, len(w.replies)) {
		return fmt.Errorf("want %s of the replies to be %s, but their counts by status are %v", howMany, statuses, got)
	}
	return nil
}

// repliesName checks that every reply holds the named run. Under "admit"
// exactly one says that it is new, under "replay" none, and under "name" at most one.
func (w *World) repliesName(verb, name string) error {
	if len(w.replies) == 0 {
		return kitErrorf("there are no replies")
	}
	verb = strings.TrimSuffix(verb, "s")
	created := 0
	for _, reply := range w.replies {
		kind := replays
		if verb != "replay" && reply.Status != replays {
			kind = admits
			created++
		}
		id, err := runOf(reply, kind)
		if err == nil {
			err = w.nameRun(name, id, reply.Request.Caller)
		}
		if err != nil {
			return err
		}
	}
	if created > 1 || created == 0 && verb == "admit" {
		return fmt.Errorf("want one reply to admit the run with 201, but %d of %d did", created, len(w.replies))
	}
	return nil
}
