package server

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// described is as much of the document as these tests read. Package host holds the rest to a real host.
type described struct {
	Paths map[string]map[string]struct {
		Security   []any
		Parameters []struct{ Name, In string }
	}
	Components struct {
		Schemas struct {
			Problem struct {
				Properties struct{ Code struct{ Enum []string } }
			}
		}
	}
}

func readDescription(t *testing.T) (doc described) {
	if err := json.Unmarshal([]byte(openAPI), &doc); err != nil {
		t.Fatal(err)
	}
	return doc
}

func matchesIn(t *testing.T, glob, pattern string) (found []string) {
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
	}
	return found
}

func TestTheDocumentHasEveryRouteAndNoOther(t *testing.T) {
	served, documented := map[string]string{}, map[string]string{}
	s := new(server)
	for pattern := range s.openRoutes() {
		// The one subtree has these two segments below it.
		served[regexp.MustCompile(`/$`).ReplaceAllString(pattern, "/{mount}/{agent}")] = "open"
	}
	for pattern := range s.guardedRoutes() {
		served[pattern] = "guarded"
	}
	for path, methods := range readDescription(t).Paths {
		for method, op := range methods {
			documented[strings.ToUpper(method)+" "+path] = map[bool]string{true: "guarded", false: "open"}[op.Security == nil]
		}
	}
	if diff := cmp.Diff(served, documented); diff != "" {
		t.Errorf("mend openapigen/routes.go, and run go generate (-served +documented):\n%s", diff)
	}
}

func TestTheDocumentHasEveryQueryParameterAndNoOther(t *testing.T) {
	read, documented := map[string]bool{}, map[string]bool{}
	for _, name := range matchesIn(t, "*.go", `(?:\bq|Query\(\))\.Get\("(\w+)"\)`) {
		read[name] = true
	}
	for _, methods := range readDescription(t).Paths {
		for op := range maps.Values(methods) {
			for _, p := range op.Parameters {
				if p.In == "query" {
					documented[p.Name] = true
				}
			}
		}
	}
	if diff := cmp.Diff(read, documented); diff != "" {
		t.Errorf("(-read +documented):\n%s", diff)
	}
}

func TestTheDocumentHasThePagesRefusals(t *testing.T) {
	cells := strings.Join(matchesIn(t, "../../../docs/http.md", `(?m)^\| \d{3} \| ([^|]+) \|`), ", ")
	page := strings.Split(strings.ReplaceAll(cells, "`", ""), ", ")
	documented := readDescription(t).Components.Schemas.Problem.Properties.Code.Enum
	slices.Sort(page)
	slices.Sort(documented)
	if diff := cmp.Diff(page, documented); diff != "" {
		t.Errorf("(-docs/http.md +openapi.json):\n%s", diff)
	}
}
