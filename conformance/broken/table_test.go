package broken_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const page = "../../docs/broken-servers.md"

// A row is one line of the page's tables.
type row struct {
	variant     string
	requirement string
	scenario    string
	evidence    string // part of the failed step, or of its message
	needsDisk   bool
}

func readTable(t *testing.T) []row {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	var rows []row
	var heading string
	for line := range strings.Lines(string(text)) {
		if title, ok := strings.CutPrefix(line, "## "); ok {
			heading = strings.TrimSpace(title)
		}
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.Trim(line, "| \r\n"), " | ")
		if len(cells) != 5 {
			t.Fatalf("%s: want a variant, bug, requirement, scenario and failure in %q", page, line)
		}
		rows = append(rows, row{
			variant:     strings.Trim(cells[0], "`"),
			requirement: cells[2],
			scenario:    cells[3],
			evidence:    strings.Trim(cells[4], "`"),
			needsDisk:   heading == "The disk",
		})
	}
	if len(rows) == 0 {
		t.Fatalf("%s lists no variant", page)
	}
	return rows
}

func TestThePageListsEveryVariantOnce(t *testing.T) {
	list := findPython(t)("serve.py", "--list")
	out, err := exec.CommandContext(t.Context(), list[0], list[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("serve.py --list: %v\n%s", err, out)
	}
	var listed []string
	for _, r := range readTable(t) {
		listed = append(listed, r.variant)
	}
	slices.Sort(listed)
	if diff := cmp.Diff(slices.Sorted(strings.FieldsSeq(string(out))), listed); diff != "" {
		t.Errorf("the variants differ (-serve.py +%s):\n%s", page, diff)
	}
}
