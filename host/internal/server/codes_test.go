package server

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/host/api"
)

func TestEveryCodeAndEventIsDocumented(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	page := read("../../../docs/http.md")
	declared := regexp.MustCompile(`(Code|EventType) = "(\w+)"`).FindAllStringSubmatch(read("../../api/error.go")+read("../../api/event.go"), -1)
	if len(declared) == 0 {
		t.Fatal("found no declarations")
	}
	for _, d := range declared {
		if !strings.Contains(page, "`"+d[2]+"`") {
			t.Errorf("the page lacks %s", d[2])
		}
	}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d{3}) \| ([^|]+) \|`).FindAllStringSubmatch(page, -1) {
		for code := range strings.SplitSeq(strings.ReplaceAll(row[2], "`", ""), ", ") {
			if got := fmt.Sprint(StatusOf(api.Code(code))); got != row[1] {
				t.Errorf("%s has the status %s, and the page says %s", code, got, row[1])
			}
		}
	}
}
