package config

import (
	"fmt"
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

// A Duration is a length of time.
type Duration time.Duration

// String gives the duration as [time.Duration] does, as in "5s".
func (d Duration) String() string { return time.Duration(d).String() }
