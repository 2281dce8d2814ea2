package seal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/store"
)

// fileName is the copy of the seals that lives outside the ledger, so that
// putting back an old ledger brings back no agent.
const fileName = "seals.jsonl"

const fileFormat = 1

// A line is one seal in the file: a JSON object, ended by a line feed.
type line struct {
	Format int       `json:"v"`
	Tenant string    `json:"tenant"`
	Agent  string    `json:"agent"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

func encodeFile(seals []store.Seal) ([]byte, error) {
	var file []byte
	for _, s := range seals {
		text, err := json.Marshal(line{fileFormat, s.Tenant, s.Agent, s.Reason, s.By, time.UnixMicro(s.At).UTC()})
		if err != nil {
			return nil, err
		}
		file = append(append(file, text...), '\n')
	}
	return file, nil
}

// readFile skips no line that it cannot understand: that line may be a seal.
func readFile(path string) ([]store.Seal, error) {
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var seals []store.Seal
	seen, number := map[agent]int{}, 0
	for text := range bytes.Lines(bytes.TrimPrefix(file, []byte("\ufeff"))) {
		number++
		s, err := parseLine(text)
		if first := seen[agent{s.Tenant, s.Agent}]; err == nil && first > 0 {
			err = fmt.Errorf("it repeats the seal on line %d", first)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w. Copy the file first, then mend that line; docs/operations.md says how", path, number, err)
		}
		seen[agent{s.Tenant, s.Agent}] = number
		seals = append(seals, s)
	}
	return seals, nil
}

func parseLine(text []byte) (store.Seal, error) {
	var l line
	switch err := json.Unmarshal(text, &l); {
	case !bytes.HasSuffix(text, []byte("\n")):
		return store.Seal{}, errors.New("the line has no line end, so it may be torn")
	case len(bytes.TrimSpace(text)) == 0:
		return store.Seal{}, errors.New("the line is empty")
	case l.Format > fileFormat:
		return store.Seal{}, fmt.Errorf("the line has format %d, from a newer Holdfast", l.Format)
	case err != nil:
		return store.Seal{}, fmt.Errorf("the line is not a seal: %w", err)
	case l.Format != fileFormat || l.At.IsZero():
		return store.Seal{}, fmt.Errorf(`the line needs "v": %d and a time in "at"`, fileFormat)
	}
	s := store.Seal{Tenant: l.Tenant, Agent: l.Agent, Reason: l.Reason, By: l.By, At: l.At.UnixMicro()}
	return s, checkNames(s)
}

func checkNames(s store.Seal) error {
	if err := name.Check("tenant", s.Tenant); err != nil {
		return err
	}
	return name.Check("agent", s.Agent)
}
