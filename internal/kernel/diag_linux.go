package kernel

import (
	"encoding/binary"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

// diagID, diagRequest and diagReply are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg: see sock_diag(7).
type diagID struct {
	LocalPort, PeerPort [2]byte
	Local, Peer         [16]byte
	Interface           uint32
	Cookie              [2]uint32
}

type diagRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              diagID
}

type diagReply struct {
	Family, State, Timer, Retransmits          uint8
	ID                                         diagID
	Expires, ReadQueue, WriteQueue, UID, Inode uint32
}

// diagInfo is INET_DIAG_INFO, the attribute that holds a tcp_info.
const diagInfo = 2

// describeFromTable fills in the facts of the TCP sockets among those of a process, from the
// kernel's table for its network namespace.
func describeFromTable(pid int, sockets []stackdump.Socket) {
	conn, err := openDiag(procDir(pid))
	if err != nil {
		return
	}
	defer unix.Close(conn)
	byInode := make(map[uint64]*stackdump.Socket, len(sockets))
	for i := range sockets {
		byInode[sockets[i].Inode] = &sockets[i]
	}
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		listTCP(conn, family, func(reply diagReply, attributes []byte) {
			if s := byInode[uint64(reply.Inode)]; s != nil {
				reply.describe(s, attributes)
			}
		})
	}
}

// openDiag opens a sock_diag socket in the process's network namespace. Entering one that is not
// ours takes CAP_SYS_ADMIN.
func openDiag(dir string) (conn int, err error) {
	open := func() {
		conn, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	}
	theirs, _ := os.Readlink(dir + "/ns/net")
	if ours, _ := os.Readlink("/proc/thread-self/ns/net"); ours == theirs {
		open()
		return conn, err
	}
	namespace, err := os.Open(dir + "/ns/net")
	if err != nil {
		return 0, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so that nothing else runs in that namespace
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			open()
		}
	}()
	<-done
	return conn, err
}

// listTCP calls visit for each TCP socket of one family, until the table ends or cannot be read.
func listTCP(conn int, family uint8, visit func(reply diagReply, attributes []byte)) {
	request, err := binary.Append(nil, binary.NativeEndian, diagRequest{
		Header: unix.NlMsghdr{
			Len:   uint32(unsafe.Sizeof(diagRequest{})),
			Type:  unix.SOCK_DIAG_BY_FAMILY,
			Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
		},
		Family:     family,
		Protocol:   unix.IPPROTO_TCP,
		Extensions: 1 << (diagInfo - 1),
		States:     ^uint32(1 << unix.BPF_TCP_TIME_WAIT),
	})
	if err != nil || unix.Send(conn, request, 0) != nil {
		return
	}
	buf := make([]byte, 64<<10)
	for {
		n, err := unix.Read(conn, buf)
		if err != nil {
			return
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return
		}
		for _, m := range messages {
			var reply diagReply
			size, err := binary.Decode(m.Data, binary.NativeEndian, &reply)
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || err != nil {
				return
			}
			visit(reply, m.Data[size:])
		}
	}
}

func (d diagReply) describe(s *stackdump.Socket, attributes []byte) {
	s.Network, s.Local, s.Listening = "tcp", d.address(d.ID.Local, d.ID.LocalPort), d.State == unix.BPF_TCP_LISTEN
	s.Inbound = true // for markInbound to settle
	if !s.Listening {
		s.Peer = d.address(d.ID.Peer, d.ID.PeerPort)
	}
	for len(attributes) >= unix.SizeofRtAttr {
		size, kind := int(binary.NativeEndian.Uint16(attributes)), binary.NativeEndian.Uint16(attributes[2:])
		if size < unix.SizeofRtAttr || size > len(attributes) {
			break
		}
		if kind == diagInfo {
			s.TCP = decodeTCPInfo(attributes[unix.SizeofRtAttr:size])
		}
		attributes = attributes[min((size+3)&^3, len(attributes)):]
	}
}

func (d diagReply) address(host [16]byte, port [2]byte) string {
	addr := netip.AddrFrom16(host)
	if d.Family == unix.AF_INET {
		addr = netip.AddrFrom4([4]byte(host[:]))
	}
	return hostPort(addr, binary.BigEndian.Uint16(port[:]))
}
