//go:build !unix

package pgtest

import (
	"fmt"
	"syscall"
)

func unprivileged(string) (*syscall.SysProcAttr, error) {
	return nil, fmt.Errorf("the test server needs Unix: %w", errMissing)
}
