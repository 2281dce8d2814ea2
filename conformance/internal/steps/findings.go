package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cucumber/godog"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

// hasFindings compares a run's accepted findings with the rows, in any order,
// and checks that findings and ids are one to one, wherever and whenever shown.
func (w *World) hasFindings(ctx context.Context, name string, table *godog.Table) error {
	rows, err := w.rows(table)
	if err != nil {
		return err
	}
	_, reply, err := w.readRun(ctx, name)
	if err != nil {
		return err
	}
	var want, got []string
	for _, row := range rows {
		want = append(want, strings.Join([]string{row["type"], row["subject"], row["summary"]}, " | "))
	}
	for _, f := range gjson.GetBytes(reply.Body, "findings.accepted").Array() {
		id, text := f.Get("id").String(), strings.Join([]string{f.Get("type").String(), f.Get("subject").String(), f.Get("summary").String()}, " | ")
		if id == "" {
			return fmt.Errorf(`the finding %q has no "id"`, text)
		}
		got = append(got, text)
		for otherID, other := range w.findings {
			if (otherID == id) != (other == text) {
				return fmt.Errorf("the finding %q has the id %s, but %q was shown with the id %s", text, id, other, otherID)
			}
		}
		w.findings[id] = text
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("the findings of run %q differ (-want +got):\n%s", name, diff)
	}
	return nil
}

func (w *World) accountsFor(ctx context.Context, name string, want int, kind, most string) error {
	_, reply, err := w.readRun(ctx, name)
	if err != nil {
		return err
	}
	listed, omitted := number(field(reply, "findings."+kind+".#"), 0), number(field(reply, "findings."+kind+"_omitted"), 0)
	switch {
	case listed+omitted != want || listed == 0:
		return fmt.Errorf("run %q lists %d %s findings and counts %d more; want %d in all, and some listed", name, listed, kind, omitted, want)
	case listed > number(most, listed):
		return fmt.Errorf("run %q lists %d %s findings; want at most %s", name, listed, kind, most)
	}
	return nil
}

// manyFindings returns a JSON list of findings that all differ.
func manyFindings(n int, kind string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`{"type":%s,"summary":"Number %d."}`, jsonString(kind), i+1)
	}
	return "[" + strings.Join(items, ",") + "]"
}
