package main

import (
	"io"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
)

// report sends one request that is safe to repeat, to a host that need send no
// model or tool call, and prints the reply as JSON or else as text.
func report[T any](cmd *cobra.Command, s *settings, r request, text func(io.Writer, T) error) error {
	return reportFrom(cmd, s, func(l *link) (reply T, err error) {
		err = l.call(cmd.Context(), r, &reply)
		return reply, err
	}, text)
}

// reportFrom is [report] for a reply that takes several requests.
func reportFrom[T any](cmd *cobra.Command, s *settings, fetch func(*link) (T, error), text func(io.Writer, T) error) error {
	// Printing waits for the link to close, or a pager could hold up the data directory.
	var reply T
	err := s.withLink(true, func(l *link) (err error) {
		reply, err = fetch(l)
		return err
	})
	switch {
	case err != nil:
		return err
	case s.json:
		return printJSON(cmd.OutOrStdout(), reply)
	}
	return text(cmd.OutOrStdout(), reply)
}

// paging holds the flags of a list.
type paging struct {
	limit  int
	cursor string
}

func (p *paging) addFlags(cmd *cobra.Command, what string) {
	cmd.Flags().IntVar(&p.limit, "limit", 50, "at most `N` "+what)
	cmd.Flags().StringVar(&p.cursor, "cursor", "", "go on from the `CURSOR` that the last page ended with")
}

func (p *paging) request(path string, filter url.Values) request {
	filter.Set("limit", strconv.Itoa(p.limit))
	filter.Set("cursor", p.cursor)
	return get(path + "?" + filter.Encode())
}
