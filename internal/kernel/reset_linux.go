package kernel

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Reset drops a TCP connection that Sockets or Observe saw in this process. Calls blocked on it return an
// error, never EOF, and its descriptor stays open for its owner to close. If the descriptor is no
// longer that connection, or data has moved on it since, the error matches ErrChanged.
func Reset(s stackdump.Socket) error {
	if err := reset(s); err != nil {
		return fmt.Errorf("resetting the connection to %q: %w", s.Peer, err)
	}
	return nil
}

func reset(s stackdump.Socket) error {
	if s.Network != "tcp" || s.TCP == nil || !connected(s.TCP.State) {
		return errors.New("only a connected TCP socket can be reset; set a deadline on this one instead")
	}
	// Checking first makes it rare that we duplicate anything else. Checking the duplicate, which
	// cannot be reused under us, makes it certain that we reset nothing else.
	if s.Inode == 0 || socketInode(0, s.FD) != s.Inode {
		return ErrChanged
	}
	fd, err := unix.FcntlInt(uintptr(s.FD), unix.F_DUPFD_CLOEXEC, 0)
	if errors.Is(err, unix.EBADF) {
		return ErrChanged
	} else if err != nil {
		return fmt.Errorf("duplicating its descriptor: %w", err)
	}
	defer release(fd)
	if socketInode(0, fd) != s.Inode {
		return ErrChanged
	}
	plainTCP := option(fd, unix.SO_PROTOCOL) == unix.IPPROTO_TCP
	var now stackdump.Socket
	if describe(fd, &now); !unchanged(s, now) {
		return ErrChanged
	}
	if !plainTCP {
		return errors.New("it is Multipath TCP, which cannot be reset safely; set a deadline on it instead")
	}
	return disconnect(fd)
}

// unchanged reports whether nothing was received, acknowledged or written between two readings of a socket.
func unchanged(then, now stackdump.Socket) bool {
	a, b := then.TCP, now.TCP
	return b != nil && then.Local == now.Local && then.Peer == now.Peer && a.State == b.State &&
		a.BytesReceived == b.BytesReceived && a.BytesAcked == b.BytesAcked &&
		a.Unacked == b.Unacked && a.Unsent == b.Unsent
}

// disconnect connects to AF_UNSPEC. The first call to notice gets ECONNRESET, and later ones
// ENOTCONN or EPIPE. shutdown(2) would make a cut-off read look like a clean end.
func disconnect(fd int) error {
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)); errno != 0 {
		return errno
	}
	return nil
}

// release closes a duplicate. If the number had just been reused for a file, closing it would drop
// every POSIX lock that the process has on that file, so then it waits until there are none.
func release(fd int) {
	// Unlike F_GETLK, this query also sees the process's own locks.
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK {
		time.AfterFunc(time.Second, func() { release(fd) })
		return
	}
	unix.Close(fd)
}
