package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"github.com/holdfast/holdfast/host/api"
)

const (
	// maxSecretInput is far above any host's limit, which the host names.
	maxSecretInput = 4 << 20
	// maxTypedLine is where a Linux terminal begins to drop the rest of a line.
	maxTypedLine = 4095
	// pastePause is longer than any gap within a paste.
	pastePause = 100 * time.Millisecond
)

// readSecret reads standard input, less a byte-order mark and the blank space around it. Its errors quote none of it.
func readSecret(ctx context.Context, in io.Reader, prompt io.Writer, fields bool) (value api.SecretValue, err error) {
	var text []byte
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		text, err = readHidden(ctx, file, prompt)
	} else {
		text, err = io.ReadAll(io.LimitReader(asUTF8(in), maxSecretInput+1))
	}
	switch value.Value = strings.TrimSpace(string(text)); {
	case err != nil:
		return value, fmt.Errorf("cannot read the value: %w", err)
	case value.Value == "":
		return value, errors.New("standard input is empty; give the value there, as in holdfast secret set NAME < FILE")
	case len(text) > maxSecretInput || !utf8.Valid(text) || bytes.Contains(text, []byte{0}):
		return value, errors.New("the value must be a few kilobytes of UTF-8 text, or UTF-16 with a byte-order mark; encode a binary one in base64")
	case !fields:
		return value, nil
	}
	if value.Value = ""; json.Unmarshal(text, &value.Fields) != nil {
		return value, errors.New(`with --fields, standard input must be a JSON object of strings, as {"user": "…", "password": "…"}`)
	}
	return value, nil
}

// readHidden puts the terminal's echo back even if the command is interrupted.
func readHidden(ctx context.Context, tty *os.File, prompt io.Writer) ([]byte, error) {
	fd := int(tty.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	type line struct {
		text []byte
		err  error
	}
	typed := make(chan line, 1)
	fmt.Fprint(prompt, "Value (not shown): ")
	defer fmt.Fprintln(prompt)
	go func() {
		text, err := term.ReadPassword(fd)
		if err == nil && (discardPaste(tty, fd) || len(text) >= maxTypedLine) {
			err = errors.New("a terminal takes only one short line; give this one as holdfast secret set NAME < FILE")
		}
		typed <- line{text, err}
	}()
	select {
	case l := <-typed:
		return l.text, l.err
	case <-ctx.Done():
		return nil, errors.Join(ctx.Err(), term.Restore(fd, before))
	}
}

// discardPaste reads what came after the first line, which the shell would
// otherwise show and run, and reports whether there was any.
func discardPaste(tty *os.File, fd int) (more bool) {
	before, err := term.MakeRaw(fd)
	if err != nil {
		return false
	}
	defer term.Restore(fd, before) //nolint:errcheck // it could be changed a moment ago
	for buffer := make([]byte, 4096); ; {
		read := make(chan int, 1)
		go func() {
			n, _ := tty.Read(buffer) // an error ends the paste
			read <- n
		}()
		select {
		case n := <-read:
			if more = more || len(bytes.TrimSpace(buffer[:n])) > 0; n == 0 {
				return more
			}
		case <-time.After(pastePause):
			return more
		}
	}
}
