package query

import (
	"cmp"
	"crypto/hmac"
	"encoding/hex"
	"strings"

	"github.com/holdfast/holdfast/host/api"
)

const (
	defaultLimit = 50
	maxLimit     = 500
	// maxExamined bounds the work of one page, however few records match.
	maxExamined = 20_000
)

// A pager makes one page of a list. Its cursors are bound to their caller and
// filter, so that a mix-up is an error and not a silent gap.
type pager struct {
	limit int
	// position is that of the last record examined.
	position string
	examined int
	cursor   func(position string) string
}

func (q *Reader) newPager(by api.Caller, limit int, cursor string, filter ...string) (*pager, error) {
	p := &pager{limit: cmp.Or(limit, defaultLimit), cursor: func(position string) string {
		return position + "." + hex.EncodeToString(q.Store.Digest(append([]string{"cursor", by.Tenant, by.Subject, position}, filter...)...)[:8])
	}}
	p.position, _, _ = strings.Cut(cursor, ".")
	switch {
	case limit < 0 || limit > maxLimit:
		return nil, api.Errorf(api.CodeInvalidRequest, "the limit must be from 1 to %d", maxLimit)
	case cursor != "" && !hmac.Equal([]byte(cursor), []byte(p.cursor(p.position))):
		return nil, api.Errorf(api.CodeInvalidRequest, "the cursor is not from this caller and filter; start the list again without it")
	}
	return p, nil
}

// next moves on to a record. If the page must end before that, it returns the cursor for the next page.
func (p *pager) next(position string, noRoom bool) string {
	if p.examined++; noRoom || p.examined > maxExamined {
		return p.cursor(p.position)
	}
	p.position = position
	return ""
}
