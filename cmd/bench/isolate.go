package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const roleIsolated = "isolated"

// runIsolated runs this program again, in a network namespace of its own. Only
// Restate needs one, but this way every subject has the same network.
func runIsolated(ctx context.Context, args []string) (started bool, err error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+roleIsolated)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		log.Printf("going on without a network namespace, which takes root: %v", err)
		return false, nil
	}
	return true, cmd.Wait()
}

// setUpNamespace brings loopback up, and points name look-ups at it.
func setUpNamespace(scratch string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return fmt.Errorf("cannot bring loopback up: %w", err)
	}
	if err := checkIsolated(); err != nil {
		return err
	}
	resolver := filepath.Join(scratch, "resolv.conf")
	if err := os.WriteFile(resolver, []byte("nameserver 127.0.0.1\n"), 0o644); err != nil {
		return err
	}
	// Without that file, look-ups go to loopback anyway.
	if err := unix.Mount(resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("cannot cover /etc/resolv.conf: %w", err)
	}
	return nil
}

// checkIsolated fails if this process has any network but loopback.
func checkIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	return checkOnlyLoopback(interfaces)
}

func checkOnlyLoopback(interfaces []net.Interface) error {
	for _, i := range interfaces {
		// Some kernels put idle tunnel devices into every namespace.
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the interface %s is up", i.Name)
		}
	}
	return nil
}
