package steps

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

func (w *World) setsSecret(ctx context.Context, caller, verb, name, subject, value, version string) error {
	if err := w.expand(&name, &subject, &value); err != nil {
		return err
	}
	body := fmt.Sprintf(`{"value":%s}`, jsonString(value))
	return w.perform(ctx, verb, w.request(caller, http.MethodPut, secretPath(name, subject, version), body), "200")
}

func (w *World) deletesSecret(ctx context.Context, caller, verb, name, subject, version string) error {
	return w.perform(ctx, verb, w.request(caller, http.MethodDelete, secretPath(name, subject, version), ""), "200")
}

func secretPath(name, subject, version string) string {
	query := url.Values{}
	if subject != "" {
		query.Set("subject", subject)
	}
	if version != "" {
		query.Set("if_version", version)
	}
	return strings.TrimSuffix("/v1/secrets/"+url.PathEscape(name)+"?"+query.Encode(), "?")
}

func (w *World) rotates(ctx context.Context, caller, verb, key, id string) error {
	if err := w.expand(&id); err != nil {
		return err
	}
	r := w.request(caller, http.MethodPost, "/v1/secrets/rotate", fmt.Sprintf(`{"root":%t}`, key == "root"))
	r.Header.Set("Idempotency-Key", id)
	return w.perform(ctx, verb, r, "200")
}

func (w *World) shreds(ctx context.Context, caller, verb, tenant, reason string) error {
	if err := w.expand(&tenant, &reason); err != nil {
		return err
	}
	return w.act(ctx, caller, verb, "/v1/secrets/shred", fmt.Sprintf(`{"tenant":%s,"reason":%s}`, jsonString(tenant), jsonString(reason)), "200")
}

func (w *World) replyIsReceipt(kind string) error {
	reply, err := w.onlyReply()
	if err != nil {
		return err
	}
	if replayed := reply.Header.Get("Idempotent-Replayed") == "true"; replayed != (kind == "replayed") {
		return fmt.Errorf("want a %s receipt, but Idempotent-Replayed is %q where %s", kind, reply.Header.Get("Idempotent-Replayed"), reply)
	}
	return checkReply(reply, "200", "")
}

// firstRotationIsWhole asks for the tenant's first rotation again. If the
// new key is there beforehand, the server must have finished by itself.
func (w *World) firstRotationIsWhole(ctx context.Context, id string) error {
	before, err := w.get(ctx, "operator", "/v1/secrets")
	if err != nil {
		return err
	}
	if err := w.rotates(ctx, "operator", "has rotated", "tenant's", id); err != nil {
		return err
	}
	if field(before, "generation") == "1" {
		return w.replyIsReceipt("new")
	}
	return w.replyIsReceipt("replayed")
}

// credentialsAre compares the bearer tokens of all of a party's calls, by their names.
func (w *World) credentialsAre(ctx context.Context, party, task, names string) error {
	if err := w.Barrier(ctx); err != nil {
		return err
	}
	nameOf := map[string]string{}
	for name, value := range w.values {
		nameOf[value] = name
	}
	var got []string
	for _, call := range w.callsFor(party, task) {
		got = append(got, nameOf[call.Bearer])
	}
	if want := strings.Split(names, ", "); !slices.Equal(got, want) {
		return fmt.Errorf("the calls to %s%s had the credentials %q; want %q", party, forTask(task), got, want)
	}
	return nil
}
