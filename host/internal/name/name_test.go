package name

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for _, good := range []string{"a", "7", "Helper_2.x-y", strings.Repeat("a", 64)} {
		if err := Check("agent", good); err != nil {
			t.Errorf("Check(%q) = %v", good, err)
		}
	}
	for _, bad := range []string{"", " a", "a ", "a\n", "-a", ".a", "_a", "a/b", "é", "a\x00", strings.Repeat("a", 65)} {
		if Check("agent", bad) == nil {
			t.Errorf("Check(%q) passed", bad)
		}
	}
}

func TestHugeNameIsNotEchoed(t *testing.T) {
	if err := Check("agent", strings.Repeat("a", 1<<20)); len(err.Error()) > 200 {
		t.Errorf("the error is %d bytes long", len(err.Error()))
	}
}
