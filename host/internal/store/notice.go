package store

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/holdfast/holdfast/abi"
)

// The keys that a copy of a ledger keeps for itself. They are not among the entries that it copies.
const (
	HeaderKey     = metaKey      // the meta record, or a [Notice] in its place
	KeptHeaderKey = "mv/meta"    // the meta record, while the ledger is retired
	ReceiptKey    = "mv/receipt" // the copy that made the ledger
)

// No meta record begins with format 0.
const noticeMark = "\x00notice"

// A Notice stands in place of the meta record of a ledger that no host may
// use: the destination of a copy until that is done, and its source from then on.
// It has the meta record's key so that it also wins or loses, as one commit,
// against a host that is preparing an empty ledger.
type Notice struct {
	// Copy is the same on both sides, and Source is the incarnation that is copied.
	Copy   string `json:"copy"`
	Source string `json:"source"`
	// To is the destination's plugin.
	To      string    `json:"to"`
	Retired bool      `json:"retired"`
	At      time.Time `json:"at"`
}

// Encode gives the notice as it is stored.
func (n Notice) Encode() ([]byte, error) {
	text, err := json.Marshal(n)
	return append([]byte(noticeMark), text...), err
}

// NoticeIn returns nil if the value of [HeaderKey] is not a notice.
func NoticeIn(meta []byte) *Notice {
	var n Notice
	if text, marked := bytes.CutPrefix(meta, []byte(noticeMark)); !marked || json.Unmarshal(text, &n) != nil {
		return nil
	}
	return &n
}

// Err tells whoever opens the ledger why they cannot. It is nil for a nil notice.
func (n *Notice) Err() error {
	switch {
	case n == nil:
		return nil
	case n.Retired:
		return fmt.Errorf("it was retired at %s, when `holdfast ledger copy` moved it to a %.80q ledger; use that one's config, "+
			"or run that command again if it was cut short. To go back to this one, and lose all that has happened since, "+
			"stop every host of the other and run `holdfast ledger revive`", n.At.Format(time.RFC3339), n.To)
	}
	return fmt.Errorf("it is the destination of a `holdfast ledger copy` that has not finished; "+
		"wait for the attempt that began at %s, or run that command again", n.At.Format(time.RFC3339))
}

// CheckHeader returns a meta record's incarnation, in hex, if the root key opens it.
func CheckHeader(ctx context.Context, root Root, meta []byte) (incarnation string, _ error) {
	if _, err := unwrapMeta(ctx, root, meta); err != nil {
		return "", err
	}
	return hex.EncodeToString(meta[1:metaHeaderSize]), nil
}

// headerInService returns the meta record, or the error of a notice in its place.
func (s *Store) headerInService() (abi.Entry, error) {
	found, err := s.get(s.ctx, []byte(metaKey))
	if err != nil {
		return abi.Entry{}, err
	}
	if len(found) == 0 {
		return abi.Entry{}, errDamaged([]byte(metaKey), "is missing")
	}
	if err := NoticeIn(found[0].Value).Err(); err != nil {
		return abi.Entry{}, fmt.Errorf("the ledger takes no host: %w", err)
	}
	return found[0], nil
}

// AllMembers is the range of the keys that a shared ledger has while it has hosts.
func AllMembers() abi.Scan { return under(memberPrefix) }
