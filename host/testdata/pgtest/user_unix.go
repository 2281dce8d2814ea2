//go:build unix

package pgtest

import (
	"os"
	"syscall"
)

// unprivileged gives dir to the user that the server is to run as: PostgreSQL refuses root.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	const nobody = 65534
	if os.Geteuid() != 0 {
		return &syscall.SysProcAttr{}, nil
	}
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}, os.Chown(dir, nobody, nobody)
}
