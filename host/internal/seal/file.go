package seal

import (
	"time"

	"github.com/holdfast/holdfast/host/internal/anchor"
	"github.com/holdfast/holdfast/host/internal/name"
	"github.com/holdfast/holdfast/host/internal/store"
)

// FileName is the copy of the seals that lives outside the ledger, so that
// putting back an old ledger brings back no agent.
const FileName = "seals.jsonl"

// A line is one seal in the file.
type line struct {
	Format int       `json:"v"`
	Tenant string    `json:"tenant"`
	Agent  string    `json:"agent"`
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

func (l line) Identify() (string, error) {
	return l.Tenant + "/" + l.Agent, checkNames(store.Seal{Tenant: l.Tenant, Agent: l.Agent})
}

func linesOf(seals []store.Seal) (lines []line) {
	for _, s := range seals {
		lines = append(lines, line{anchor.Format, s.Tenant, s.Agent, s.Reason, s.By, time.UnixMicro(s.At).UTC()})
	}
	return lines
}

func readFile(dir Dir) (seals []store.Seal, _ error) {
	lines, err := anchor.Read[line](dir, FileName, "seal")
	for _, l := range lines {
		seals = append(seals, store.Seal{Tenant: l.Tenant, Agent: l.Agent, Reason: l.Reason, By: l.By, At: l.At.UnixMicro()})
	}
	return seals, err
}

// Merge gives one directory's file the seals of another's, and any more. It returns how many it then has.
func Merge(to, from Dir, more []store.Seal) (int, error) {
	return anchor.Merge(to, from, FileName, "seal", linesOf(more))
}

func checkNames(s store.Seal) error {
	if err := name.Check("tenant", s.Tenant); err != nil {
		return err
	}
	return name.Check("agent", s.Agent)
}
