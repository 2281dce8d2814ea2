package main

import (
	"strings"
	"testing"
)

func TestAValueIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	for saved, want := range map[string]string{
		"\ufeffk\u00e9y\r\n":                     "k\u00e9y",
		"\xff\xfek\x00\xe9\x00y\x00\r\x00\n\x00": "k\u00e9y",
		" key \r\n  \n":                          "key",
		"two\nlines\n":                           "two\nlines",
		"k\x00e\x00y\x00":                        "refused",
		"\xff\xfe\x00\x00k\x00\x00\x00":          "refused",
		"k\xe9y":                                 "refused",
		" \n":                                    "refused",
	} {
		value, err := readSecret(t.Context(), strings.NewReader(saved), nil, false)
		if err != nil {
			value.Value = "refused"
		}
		equal(t, saved, value.Value, want)
	}
}
