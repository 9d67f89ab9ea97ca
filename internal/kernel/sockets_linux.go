package kernel

import (
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Sockets returns, in rising order, the facts of those of the descriptors of process pid, or of this
// process if pid is 0, that are sockets and were one socket throughout. It leaves Poll zero.
//
// A number can be closed and reused at any time. To tie a socket to a goroutine, check that the
// goroutine's poll descriptor names that number both before and after the call.
//
// In this process it makes only system calls that package net makes too.
func Sockets(pid int, fds []int) []stackdump.Socket {
	var sockets []stackdump.Socket
	for _, fd := range slices.Compact(slices.Sorted(slices.Values(fds))) {
		if inode := socketInode(pid, fd); inode != 0 {
			sockets = append(sockets, stackdump.Socket{FD: fd, Inode: inode})
		}
	}
	switch {
	case len(sockets) == 0:
	case pid == 0:
		for i := range sockets {
			describe(sockets[i].FD, &sockets[i])
		}
	case !describeCopies(pid, sockets):
		describeFromTable(pid, sockets)
	}
	sockets = slices.DeleteFunc(sockets, func(s stackdump.Socket) bool { return s.Network == "" || socketInode(pid, s.FD) != s.Inode })
	markInbound(sockets, netDir(pid))
	return sockets
}

// socketInode returns the inode of a descriptor, or 0 if it is no socket.
func socketInode(pid, fd int) uint64 {
	if pid != 0 {
		return inodeOf(descriptor{procDir(pid), fd}.target(), "socket")
	}
	// A question that only a socket answers comes first, because fstat of a file on a dead network mount can hang.
	var stat unix.Stat_t
	if option(fd, unix.SO_TYPE) <= 0 || unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return 0
	}
	return stat.Ino
}

// describeCopies asks each socket of another process itself, through a copy of its descriptor that
// lasts for a few system calls. That works across network namespaces. It fails before Linux 5.6, and
// under a seccomp filter that forbids pidfd_getfd.
func describeCopies(pid int, sockets []stackdump.Socket) bool {
	// The kernel moves a copied socket into the traffic class of the process that receives it.
	if trafficClass(procDir(pid)) != trafficClass(procDir(0)) {
		return false
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(pidfd)
	for i := range sockets {
		s := &sockets[i]
		// Closing the copy of a file may flush it or wait on its server, so copy only sockets.
		if socketInode(pid, s.FD) != s.Inode {
			continue
		}
		fd, err := unix.PidfdGetfd(pidfd, s.FD, 0)
		if err == unix.EBADF {
			continue
		} else if err != nil {
			return false
		}
		if socketInode(0, fd) == s.Inode {
			describe(fd, s)
		}
		unix.Close(fd)
	}
	return true
}

// markInbound settles which connections were accepted. A TCP one was if its local address is a
// listener's. The tables in dir take milliseconds to read, so the listeners among sockets come first.
func markInbound(sockets []stackdump.Socket, dir string) {
	listeners := map[netip.AddrPort]bool{}
	for _, s := range sockets {
		if address, err := netip.ParseAddrPort(s.Local); err == nil && s.Listening {
			listeners[address] = true
		}
	}
	addOthers := sync.OnceFunc(func() {
		for _, address := range tcpListeners(dir) {
			listeners[address] = true
		}
	})
	listenedOn := func(local netip.AddrPort) bool {
		return slices.ContainsFunc(listenersFor(local), func(l netip.AddrPort) bool { return listeners[l] })
	}
	for i := range sockets {
		switch s := &sockets[i]; {
		case s.Listening:
			s.Inbound = false
		case s.Network == "unix":
			// The accepted end has its listener's name, and a dialler has none.
			s.Inbound = s.Local != "" && s.Peer == ""
		case s.Network == "tcp":
			local, _ := netip.ParseAddrPort(s.Local)
			if s.Inbound && !listenedOn(local) {
				addOthers()
			}
			s.Inbound = listenedOn(local)
		}
	}
}

// listenersFor lists the addresses at which a listener takes connections to address, the most specific first.
func listenersFor(address netip.AddrPort) []netip.AddrPort {
	port := address.Port()
	return []netip.AddrPort{address, netip.AddrPortFrom(netip.IPv4Unspecified(), port), netip.AddrPortFrom(netip.IPv6Unspecified(), port)}
}
