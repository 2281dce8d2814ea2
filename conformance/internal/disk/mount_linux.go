package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/holdfast/holdfast/conformance/internal/disk/model"
)

const (
	fsName   = "holdfast"
	maxWrite = 128 << 10

	// probeName opens an unlisted file, for prime to poll. go-fuse has one too,
	// but closing that takes a request, which a kit killed while it had the
	// file open would wait on for ever.
	probeName = ".holdfast-probe"

	howToEnable = "install fuse3 or run as root, and check that /dev/fuse can be opened (modprobe fuse); " +
		"start a container with --device /dev/fuse --cap-add SYS_ADMIN --security-opt apparmor=unconfined"
)

// mountPoint is a directory on which a disk is mounted anew after each cut.
type mountPoint struct {
	disk       *Disk
	probe      *model.Node
	janitor    *janitor
	fusermount string        // the helper that mounted it, if mount(2) was refused
	served     chan struct{} // closed when the server ends; nil while detached
}

func newMountPoint(d *Disk) (*mountPoint, error) {
	probe, _ := d.fs.Create(d.fs.Root(), "", model.Attr{Mode: model.TypeFile}) // a new disk has room
	m := &mountPoint{disk: d, probe: probe, janitor: startJanitor(d.dir)}
	if err := m.attach(); err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func (m *mountPoint) attach() error {
	options := &fuse.MountOptions{
		Name:                     fsName,
		FsName:                   fsName,
		MaxWrite:                 maxWrite,
		MaxBackground:            12,
		DisableXAttrs:            true,
		DisableReadDirPlus:       true,
		DisableSplice:            true,
		ExplicitDataCacheControl: true,
		// The library logs each reply that comes too late for a killed process.
		Logger: log.New(io.Discard, "", 0),
	}
	at := m.disk.dir
	fd, directErr := mountDirect(at)
	if directErr == nil {
		at, m.fusermount = fmt.Sprintf("/dev/fd/%d", fd), ""
	} else if m.fusermount = findFusermount(); m.fusermount == "" {
		return fmt.Errorf("the simulated disk cannot be mounted (%w, and there is no fusermount3): %s", directErr, howToEnable)
	}
	server, err := fuse.NewServer(newFront(m.disk, m.probe), at, options)
	if err != nil {
		_ = m.unmount() // in case the failure came after the mount
		return fmt.Errorf("the simulated disk cannot be mounted (%w): %s", errors.Join(directErr, err), howToEnable)
	}
	served := make(chan struct{})
	m.served = served
	go func() {
		defer close(served)
		server.Serve()
	}()
	return prime(m.disk.dir)
}

// mountDirect mounts with mount(2). The library can too, but it leaves
// /dev/fuse inheritable for a moment, and a child forked then would keep the
// connection open, with nobody answering, after the kit has died.
func mountDirect(dir string) (int, error) {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("open /dev/fuse: %w", err)
	}
	// allow_other admits a target that changes user, or runs in a container.
	data := fmt.Sprintf("fd=%d,rootmode=%o,user_id=%d,group_id=%d,max_read=%d,allow_other",
		fd, unix.S_IFDIR, os.Geteuid(), os.Getegid(), maxWrite)
	if err := unix.Mount(fsName, dir, "fuse."+fsName, unix.MS_NOSUID|unix.MS_NODEV, data); err != nil {
		_ = unix.Close(fd)
		return 0, fmt.Errorf("mount: %w", err)
	}
	return fd, nil
}

func findFusermount() string {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount", "/bin/fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// prime has the kernel learn that this mount answers neither ACCESS nor POLL.
// Otherwise it would ask during a forked child's chdir, and when os.Open adds a
// file to the poller. The Go runtime cannot stop a thread in either, so a
// garbage collection at that moment would stop the server for good.
func prime(dir string) error {
	if err := retry(func() error { return unix.Access(dir, unix.X_OK) }); err != nil {
		return fmt.Errorf("checking the simulated disk: access: %w", err)
	}
	name := filepath.Join(dir, probeName)
	err := retry(func() error {
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return err
	})
	if err != nil {
		return fmt.Errorf("checking the simulated disk: poll: %w", err)
	}
	return nil
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (m *mountPoint) detach() error {
	if m.served == nil {
		return nil
	}
	if err := m.unmount(); err != nil {
		return fmt.Errorf("unmounting the simulated disk at %s: %w", m.disk.dir, err)
	}
	// fusermount cannot end a connection that is in use. Its server then stays,
	// refusing everything, until the last file is closed.
	select {
	case <-m.served:
	case <-time.After(time.Second):
	}
	m.served = nil
	return nil
}

func (m *mountPoint) unmount() error {
	if m.fusermount == "" {
		return unix.Unmount(m.disk.dir, unix.MNT_FORCE|unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	if out, err := exec.Command(m.fusermount, "-u", "-z", m.disk.dir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

func (m *mountPoint) close() error {
	defer m.janitor.dismiss()
	return m.detach()
}
