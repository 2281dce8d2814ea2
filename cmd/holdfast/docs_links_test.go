package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	linkTarget  = regexp.MustCompile(`\]\(([^)#\s]*)#?([^)\s]*)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhereAndTheReadmeLeadsToEveryPage(t *testing.T) {
	t.Parallel()
	readme := filepath.FromSlash("../../README.md")
	manual, _ := filepath.Glob("../../docs/*.md")
	var indexed []string
	for _, page := range append(manual, readme, "../../CONFORMANCE.md", "../../conformance/example/README.md") {
		for _, link := range linkTarget.FindAllStringSubmatch(proseOf(t, page), -1) {
			target, anchor := page, link[2]
			if strings.Contains(link[1], "://") {
				continue
			} else if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
			if page == readme {
				indexed = append(indexed, target)
			}
		}
	}
	if len(manual) == 0 {
		t.Error("there are no pages")
	}
	for _, page := range manual {
		if !slices.Contains(indexed, page) {
			t.Errorf("README.md does not lead to %s", page)
		}
	}
}

func proseOf(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(text), "")
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	for _, heading := range headingLine.FindAllStringSubmatch(proseOf(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}
