// Package anchor reads and writes the files that keep for good what a ledger
// put back from a backup would forget. Each has one JSON object on a line.
package anchor

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"
)

// Format is the version of every line.
const Format = 1

var errNewer = errors.New("from a newer Holdfast")

// A Dir is where the files live.
type Dir interface {
	Path(name string) string
	Replace(name string, contents []byte) error
}

// A Line is one entry of a file. It has the members "v" and "at".
type Line interface {
	// Identify returns what no other line may have, or an error if the line is not valid.
	Identify() (string, error)
}

// Write writes a file anew, so that no crash or retry can tear or repeat a line.
func Write[L Line](dir Dir, name string, lines []L) error {
	var file []byte
	for _, l := range lines {
		text, err := json.Marshal(l)
		if err != nil {
			return err
		}
		file = append(append(file, text...), '\n')
	}
	if err := dir.Replace(name, file); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

// Read skips no line that it cannot understand, since that may be one that matters. Errors call a line what.
func Read[L Line](dir Dir, name, what string) (lines []L, _ error) {
	path := dir.Path(name)
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	seen := map[string]int{}
	for text := range bytes.Lines(bytes.TrimPrefix(file, []byte("\ufeff"))) {
		var l L
		id, err := parse(text, what, &l)
		if errors.Is(err, errNewer) {
			return nil, fmt.Errorf("%s:%d: %w; upgrade Holdfast", path, len(lines)+1, err)
		}
		if err == nil && seen[id] > 0 {
			err = fmt.Errorf("it repeats the %s on line %d", what, seen[id])
		}
		if lines = append(lines, l); err != nil {
			return nil, fmt.Errorf("%s:%d: %w. Copy the file first, then mend that line; docs/operations.md says how", path, len(lines), err)
		}
		seen[id] = len(lines)
	}
	return lines, nil
}

func parse[L Line](text []byte, what string, l *L) (id string, _ error) {
	var common struct {
		Format int       `json:"v"`
		At     time.Time `json:"at"`
	}
	_ = json.Unmarshal(text, &common) // the line's own type meets the same error
	switch err := json.Unmarshal(text, l); {
	case !bytes.HasSuffix(text, []byte("\n")):
		return "", errors.New("the line has no line end, so it may be torn")
	case len(bytes.TrimSpace(text)) == 0:
		return "", errors.New("the line is empty")
	case common.Format > Format:
		return "", fmt.Errorf("the line has format %d, %w", common.Format, errNewer)
	case err != nil:
		return "", fmt.Errorf("the line is not a %s: %w", what, err)
	case common.Format != Format || common.At.IsZero():
		return "", fmt.Errorf(`the line needs "v": %d and a time in "at"`, Format)
	}
	return (*l).Identify()
}
