package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdfast/holdfast/host/api"
)

// maxSecretInput is far above any host's limit, which the host names.
const maxSecretInput = 4 << 20

// readSecret reads standard input, less a byte-order mark and the last line ends. Its errors quote none of it.
func readSecret(cmd *cobra.Command, fields bool) (value api.SecretValue, err error) {
	var text []byte
	if fd := int(os.Stdin.Fd()); term.IsTerminal(fd) {
		text, err = readHidden(cmd, fd)
	} else {
		text, err = io.ReadAll(transform.NewReader(io.LimitReader(cmd.InOrStdin(), maxSecretInput+1), unicode.BOMOverride(transform.Nop)))
	}
	switch value.Value = strings.TrimRight(string(text), "\r\n"); {
	case err != nil:
		return value, fmt.Errorf("cannot read the value: %w", err)
	case value.Value == "":
		return value, errors.New("standard input is empty; give the value there, as in holdfast secret set NAME < FILE")
	case len(text) > maxSecretInput || !utf8.Valid(text):
		return value, errors.New("the value must be text of a few kilobytes; encode a binary one in base64")
	case !fields:
		return value, nil
	}
	if value.Value = ""; json.Unmarshal(text, &value.Fields) != nil {
		return value, errors.New(`with --fields, standard input must be a JSON object of strings, as {"user": "…", "password": "…"}`)
	}
	return value, nil
}

// readHidden puts the terminal's echo back even if the command is interrupted.
func readHidden(cmd *cobra.Command, fd int) ([]byte, error) {
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	type line struct {
		text []byte
		err  error
	}
	typed := make(chan line, 1)
	fmt.Fprint(cmd.ErrOrStderr(), "Value (not shown): ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	go func() {
		text, err := term.ReadPassword(fd)
		typed <- line{text, err}
	}()
	select {
	case l := <-typed:
		return l.text, l.err
	case <-cmd.Context().Done():
		return nil, errors.Join(cmd.Context().Err(), term.Restore(fd, before))
	}
}
