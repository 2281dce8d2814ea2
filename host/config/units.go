package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Size is a number of bytes.
type Size int64

const (
	kibibyte Size = 1 << 10
	mebibyte Size = 1 << 20
	gibibyte Size = 1 << 30
)

// String gives the size in the largest binary unit that divides it, as in "4 MiB".
func (s Size) String() string {
	switch {
	case s == 1:
		return "1 byte"
	case s == 0 || s%kibibyte != 0:
		return fmt.Sprintf("%d bytes", s)
	case s%mebibyte != 0:
		return fmt.Sprintf("%d KiB", s/kibibyte)
	case s%gibibyte != 0:
		return fmt.Sprintf("%d MiB", s/mebibyte)
	}
	return fmt.Sprintf("%d GiB", s/gibibyte)
}

// UnmarshalText reads a whole number and a unit, as in "4MiB" or "500 kB".
func (s *Size) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.TrimSpace(string(text)))
	number := strings.TrimRight(written, "abcdefghijklmnopqrstuvwxyz")
	unit := map[string]Size{
		"": 1, "b": 1, "byte": 1, "bytes": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9,
		"kib": kibibyte, "mib": mebibyte, "gib": gibibyte,
	}[written[len(number):]]
	n, err := strconv.ParseUint(strings.TrimSpace(number), 10, 63)
	if err != nil || unit == 0 || Size(n) > math.MaxInt64/unit {
		return errSize
	}
	*s = Size(n) * unit
	return nil
}

// A Duration is a length of time.
type Duration time.Duration

// String gives the duration as [time.Duration] does, as in "5s".
func (d Duration) String() string { return time.Duration(d).String() }

// UnmarshalText reads numbers with units, as in "5s" or "1m 30s".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.ReplaceAll(string(text), " ", ""))
	if err != nil {
		return errDuration
	}
	*d = Duration(parsed)
	return nil
}

// Unlike the parsers' own errors, these do not quote the text.
var (
	errSize     = errors.New(`must be a size: a whole number of bytes, or a string such as "4MiB" (B, kB, MB, GB, KiB, MiB, GiB)`)
	errDuration = errors.New(`must be a duration: a string with a unit, such as "5s" (ms, s, m, h), not a bare number`)
)
