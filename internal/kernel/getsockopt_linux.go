package kernel

import (
	"encoding/binary"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// describe fills in the facts of a socket through fd, and leaves Network empty if it cannot. It changes
// nothing: in particular it never reads SO_ERROR, which would take the error from the socket's owner.
func describe(fd int, s *stackdump.Socket) {
	local, _ := unix.Getsockname(fd)
	switch local := local.(type) {
	case *unix.SockaddrInet4:
		s.Local, s.Peer = hostPort(netip.AddrFrom4(local.Addr), uint16(local.Port)), inetPeer(fd, unix.SizeofSockaddrInet4)
	case *unix.SockaddrInet6:
		s.Local, s.Peer = hostPort(netip.AddrFrom16(local.Addr), uint16(local.Port)), inetPeer(fd, unix.SizeofSockaddrInet6)
	case *unix.SockaddrUnix:
		peer, _ := unix.Getpeername(fd)
		s.Network, s.Local, s.Peer = "unix", unixPath(local), unixPath(peer)
		s.Listening = option(fd, unix.SO_ACCEPTCONN) == 1
		return
	default:
		return
	}
	var info [unix.SizeofTCPInfo]byte
	if s.TCP = decodeTCPInfo(getsockopt(fd, unix.IPPROTO_TCP, unix.TCP_INFO, info[:])); s.TCP != nil {
		s.Network, s.Listening = "tcp", s.TCP.State == "listen"
		// Listeners set this option and pass it on to what they accept, and few diallers do. markInbound settles it.
		s.Inbound = option(fd, unix.SO_REUSEADDR) == 1
		return
	}
	switch option(fd, unix.SO_PROTOCOL) {
	case unix.IPPROTO_TCP, unix.IPPROTO_MPTCP:
		s.Network, s.Listening = "tcp", option(fd, unix.SO_ACCEPTCONN) == 1
	case unix.IPPROTO_UDP:
		s.Network = "udp"
	}
}

// option returns an integer option of the socket level, or -1.
func option(fd, name int) int {
	value, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, name)
	if err != nil {
		return -1
	}
	return value
}

// getsockopt returns the part of buf that the kernel filled, which is none if it refused.
func getsockopt(fd, level, name int, buf []byte) []byte {
	size := uint32(len(buf))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(level), uintptr(name),
		uintptr(unsafe.Pointer(&buf[0])), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return nil
	}
	return buf[:min(int(size), len(buf))]
}

// inetPeer uses SO_PEERNAME, which unlike getpeername also answers while a connect is under way.
// It must be asked for the exact size of the family's address.
func inetPeer(fd, size int) string {
	var buf [unix.SizeofSockaddrInet6]byte
	switch raw := getsockopt(fd, unix.SOL_SOCKET, unix.SO_PEERNAME, buf[:size]); len(raw) {
	case unix.SizeofSockaddrInet4:
		return hostPort(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:]))
	case unix.SizeofSockaddrInet6:
		return hostPort(netip.AddrFrom16([16]byte(raw[8:])), binary.BigEndian.Uint16(raw[2:]))
	}
	return ""
}

func hostPort(host netip.Addr, port uint16) string {
	return netip.AddrPortFrom(host.Unmap(), port).String()
}

// unixPath is empty for an unnamed socket, which x/sys spells "@".
func unixPath(address unix.Sockaddr) string {
	if a, ok := address.(*unix.SockaddrUnix); ok && a.Name != "@" {
		return a.Name
	}
	return ""
}

var tcpStates = map[uint8]string{
	unix.BPF_TCP_ESTABLISHED: "established",
	unix.BPF_TCP_SYN_SENT:    "syn-sent",
	unix.BPF_TCP_SYN_RECV:    "syn-recv",
	unix.BPF_TCP_FIN_WAIT1:   "fin-wait-1",
	unix.BPF_TCP_FIN_WAIT2:   "fin-wait-2",
	unix.BPF_TCP_TIME_WAIT:   "time-wait",
	unix.BPF_TCP_CLOSE:       "close",
	unix.BPF_TCP_CLOSE_WAIT:  "close-wait",
	unix.BPF_TCP_LAST_ACK:    "last-ack",
	unix.BPF_TCP_LISTEN:      "listen",
	unix.BPF_TCP_CLOSING:     "closing",
}

// connected reports whether a connection in this state can still carry data in some direction.
func connected(state string) bool {
	return state == "established" || state == "close-wait" || state == "fin-wait-1" || state == "fin-wait-2"
}

// decodeTCPInfo reads a struct tcp_info, which has grown at its end over the kernel's releases.
// It returns nil for one without the byte counts of Linux 4.6.
func decodeTCPInfo(raw []byte) *stackdump.TCPInfo {
	var k unix.TCPInfo
	size := uintptr(copy(unsafe.Slice((*byte)(unsafe.Pointer(&k)), unsafe.Sizeof(k)), raw))
	if size <= unsafe.Offsetof(k.Notsent_bytes) {
		return nil
	}
	info := &stackdump.TCPInfo{State: tcpStates[k.State], Retransmits: int(k.Retransmits), Probes: int(k.Probes)}
	// A listener reuses the fields for its backlog, and the clocks start only with the handshake's end.
	if k.State == unix.BPF_TCP_LISTEN || k.State == unix.BPF_TCP_SYN_SENT {
		return info
	}
	info.SinceReceived = time.Duration(k.Last_data_recv) * time.Millisecond
	info.SinceSent = time.Duration(k.Last_data_sent) * time.Millisecond
	info.SinceAck = time.Duration(k.Last_ack_recv) * time.Millisecond
	info.BytesAcked, info.BytesReceived = k.Bytes_acked, k.Bytes_received
	info.Unacked, info.Unsent = int(k.Unacked), int(k.Notsent_bytes)
	// Linux 5.4 added the window itself. Before it, a closed one shows as backing off with nothing in flight.
	if size > unsafe.Offsetof(k.Snd_wnd) {
		info.WindowClosed = connected(info.State) && k.Snd_wnd == 0
	} else {
		info.WindowClosed = info.Unsent > 0 && info.Unacked == 0 && k.Backoff > 0
	}
	return info
}
