package requirement

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write requirements.tsv from CONFORMANCE.md")

func TestRequirementsAreThoseOfThePage(t *testing.T) {
	page, err := os.ReadFile("../../../CONFORMANCE.md")
	if err != nil {
		t.Fatal(err)
	}
	link := regexp.MustCompile(`\[([^]]+)]\([^)]+\)`)
	var lines strings.Builder
	for _, row := range regexp.MustCompile(`(?m)^\| ([A-Z]+-\d+) \| (.+) \|\r?$`).FindAllStringSubmatch(string(page), -1) {
		id, text := row[1], strings.ReplaceAll(link.ReplaceAllString(row[2], "$1"), `\|`, "|")
		fmt.Fprintf(&lines, "%s\t%s\n", id, text)
		if got := Text(id); got != text && !*update {
			t.Errorf("%s is %q, but the page says %q", id, got, text)
		}
	}
	switch {
	case lines.Len() == 0:
		t.Fatal("the page has no requirements")
	case *update:
		if err := os.WriteFile("requirements.tsv", []byte(lines.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	case lines.String() != strings.ReplaceAll(requirementLines, "\r\n", "\n"):
		t.Error(`requirements.tsv is stale: run "go generate ./conformance/..."`)
	}
}
