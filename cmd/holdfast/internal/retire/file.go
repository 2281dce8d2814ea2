package retire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast/holdfast/cmd/holdfast/internal/private"
	"github.com/holdfast/holdfast/host/config"
)

const fileFormat = 1

// A file is the path of retirement.json, which has at most one request for each
// agent of each tenant. It is read at each use, so nothing rests on memory.
type file string

func fileIn(dataDir string) file { return file(filepath.Join(dataDir, "retirement.json")) }

type contents struct {
	Format   int       `json:"v"`
	Requests []request `json:"requests"`
}

type agent struct {
	Tenant string `json:"tenant"`
	Name   string `json:"agent"`
}

// A request is kept from when it is made until its seal has been announced.
type request struct {
	agent
	Reason string `json:"reason"`
	// Run made the request, in the tool call that has the key Call.
	Run  string `json:"run"`
	Call string `json:"call"`
	Hash string `json:"challenge_sha256"`

	At    time.Time `json:"at"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Confirmation is the key of the tool call that used the challenge.
	Confirmation string `json:"confirmation,omitempty"`
}

// window says when the request may be confirmed. Settings that have changed
// since it was made can narrow that, and never widen it.
func (r *request) window(s *config.Retirement) (from, until time.Time) {
	from = slices.MaxFunc([]time.Time{r.From, r.At.Add(time.Duration(s.Delay))}, time.Time.Compare)
	until = slices.MinFunc([]time.Time{r.Until, r.At.Add(time.Duration(s.Expires))}, time.Time.Compare)
	return from, until
}

func hash(challenge string) string {
	sum := sha256.Sum256([]byte(challenge))
	return hex.EncodeToString(sum[:])
}

func (f file) read() ([]request, error) {
	text, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var c contents
	err = json.Unmarshal(text, &c)
	switch {
	case c.Format > fileFormat:
		return nil, fmt.Errorf("%s is from a newer version of Holdfast; use that version", f)
	case err != nil || c.Format != fileFormat:
		return nil, fmt.Errorf("%s is damaged; remove it, which withdraws every open request and undoes no seal", f)
	}
	return c.Requests, nil
}

// find returns nil if the agent has no request.
func (f file) find(a agent) (*request, error) {
	requests, err := f.read()
	if i := slices.IndexFunc(requests, func(r request) bool { return r.agent == a }); i >= 0 {
		return &requests[i], nil
	}
	return nil, err
}

// set replaces an agent's request, or removes it if r is nil, and returns once that is durable.
func (f file) set(a agent, r *request) error {
	requests, err := f.read()
	if err != nil {
		return err
	}
	if requests = slices.DeleteFunc(requests, func(old request) bool { return old.agent == a }); r != nil {
		requests = append(requests, *r)
	}
	text, err := json.MarshalIndent(contents{fileFormat, requests}, "", "  ")
	if err != nil {
		return err
	}
	return private.Keep(string(f), append(text, '\n'))
}
