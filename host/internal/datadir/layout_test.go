package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenChecksTheLayout(t *testing.T) {
	for text, want := range map[string]string{"1\r\n": "<nil>", "2\n": "upgrade Holdfast", "": "the number of a layout"} {
		path := t.TempDir()
		if err := os.WriteFile(filepath.Join(path, layoutFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		dir, err := Open(path)
		if err == nil {
			err = dir.Close()
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the layout %q gave %v; want %q", text, err, want)
		}
	}
}
