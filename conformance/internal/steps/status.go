package steps

import (
	"errors"
	"fmt"

	"github.com/holdfast/holdfast/conformance/internal/target"
)

// A Status is how a scenario's steps ended, as a report spells it.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Inconclusive Status = "inconclusive"
	KitError     Status = "kit-error"
)

// A statusError decides a scenario's status.
type statusError struct {
	status Status
	error
}

func (e statusError) Unwrap() error { return e.error }

// StatusOf returns the status of a scenario that ended with err. What no step
// returned, such as a panic or a sentence that has no form, is the kit's fault.
func StatusOf(err error) Status {
	if err == nil {
		return Passed
	}
	if e, ok := errors.AsType[statusError](err); ok {
		return e.status
	}
	return KitError
}

func kitErrorf(format string, args ...any) error {
	return statusError{KitError, fmt.Errorf(format, args...)}
}

func inconclusivef(format string, args ...any) error {
	return statusError{Inconclusive, fmt.Errorf(format, args...)}
}

// blame makes an error the target's fault, unless it already has a status.
func blame(err error) error {
	if _, ok := errors.AsType[statusError](err); ok || err == nil {
		return err
	}
	if errors.Is(err, target.ErrNoRestarts) {
		return statusError{Inconclusive, err}
	}
	return statusError{Failed, err}
}
