package abi

import "fmt"

// A Code says what kind of thing went wrong. A reader treats one that it does
// not know as [Internal].
type Code string

// The error codes.
const (
	// Unsupported: the operation, command, action or capability is not known.
	Unsupported Code = "unsupported"
	// Invalid: the input is malformed. Sending it again will not help.
	Invalid Code = "invalid"
	// Denied: the operator did not grant this.
	Denied Code = "denied"
	// TooLarge: a limit was passed.
	TooLarge Code = "too_large"
	// Unavailable: storage or an upstream service failed.
	Unavailable Code = "unavailable"
	// Internal: a bug.
	Internal Code = "internal"
)

// An Error crosses the boundary as a value, in either direction.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Errorf returns an error with the given code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }
