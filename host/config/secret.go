package config

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the secret's value. That of a variable or a file is text, less
// any byte-order mark and the white space around it.
// An error names the variable or the file, and never holds the value.
func (s Secret) Read() (string, error) {
	switch {
	case s.Value != "":
		return s.Value, nil
	case s.Env != "":
		return plainValue("the environment variable "+s.Env, strings.TrimPrefix(os.Getenv(s.Env), "\ufeff"), "is unset or empty: set it")
	case s.File != "":
		text, err := readText(s.File)
		if err != nil {
			return "", err
		}
		return plainValue("the file "+s.File, string(text), "is empty: write the value to it")
	}
	return "", errors.New("the secret has no source: set env or file")
}

// plainValue refuses what is not text, since trimming could change it unnoticed.
func plainValue(source, text, ifEmpty string) (string, error) {
	switch value := strings.TrimSpace(text); {
	case value == "":
		return "", fmt.Errorf("%s %s", source, ifEmpty)
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return "", fmt.Errorf("%s is not text: save it as UTF-8, or encode a binary value in base64 or PEM", source)
	default:
		return value, nil
	}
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
