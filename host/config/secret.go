package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the secret's value. A file's last line end is not part of it.
// An error names the variable or the file, and never holds the value.
func (s Secret) Read() (string, error) {
	switch {
	case s.Value != "":
		return s.Value, nil
	case s.Env != "":
		if value := os.Getenv(s.Env); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the environment variable %s is unset or empty: set it to the secret", s.Env)
	case s.File != "":
		text, err := readText(s.File)
		if err != nil {
			return "", fmt.Errorf("cannot read the secret's file: %w", err)
		}
		if value := strings.TrimRight(string(text), "\r\n"); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("the file %s is empty: write the secret to it", s.File)
	}
	return "", errors.New("the secret has no source: set env or file")
}

// readText returns a file as UTF-8, with no byte-order mark.
func readText(path string) ([]byte, error) {
	b, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	b, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), b)
	return b, err
}
