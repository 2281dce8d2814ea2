package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// confirmed asks a question, and reports whether the user then typed the word.
func confirmed(cmd *cobra.Command, question, word string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question)
	typed, _ := readLine(cmd.Context(), bufio.NewReader(cmd.InOrStdin())) // a script's word need not end its line
	return typed == word
}

// readLine returns a line without the space around it. Its error is nil only if the line was ended.
func readLine(ctx context.Context, in *bufio.Reader) (string, error) {
	// A read cannot be interrupted, and Ctrl-C must still work.
	var line string
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = in.ReadString('\n')
		read <- err
	}()
	select {
	case err := <-read:
		return strings.TrimSpace(line), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// asUTF8 drops the byte-order mark that Windows tools begin with, and decodes UTF-16 if the mark says so.
func asUTF8(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}
