package kernel

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/stuckdump/stuckdump/stackdump"
)

// peers returns what finds the process at the other end of a connection, or 0, by the tables in dir.
func (s ownerSearch) peers(dir string) func(*stackdump.Socket) int {
	tcp := sync.OnceValue(func() map[connection]uint64 { return tcpInodes(dir) })
	unixTable := sync.OnceValue(func() string { return readText(dir + "/unix") })
	unixOwner := memoize(func(path string) int { return s.unixOwner(path, unixTable()) })
	return func(socket *stackdump.Socket) int {
		switch {
		case socket.Peer == "":
		case socket.Network == "tcp":
			return s.choose(s.havingSocket(tcpPeer(socket, tcp)))
		case socket.Network == "unix":
			return unixOwner(socket.Peer)
		}
		return 0
	}
}

func (s ownerSearch) havingSocket(inode uint64) (pids []int) {
	if inode == 0 {
		return nil
	}
	for _, f := range s.open()[fmt.Sprintf("socket:[%d]", inode)] {
		pids = append(pids, f.pid)
	}
	return pids
}

// A connection is a socket's two addresses. A listener's peer is zero.
type connection struct{ local, peer netip.AddrPort }

func tcpInodes(dir string) map[connection]uint64 {
	inodes := map[connection]uint64{}
	for _, table := range tcpTables {
		for row := range tcpRows(dir + table) {
			if row.listening {
				row.peer = netip.AddrPort{}
			}
			inodes[connection{row.local, row.peer}] = row.inode
		}
	}
	return inodes
}

// tcpPeer returns the inode of the other end, or 0 if that is not on this host. Until a connection
// is accepted, the other end is the listener.
func tcpPeer(socket *stackdump.Socket, inodes func() map[connection]uint64) uint64 {
	local, _ := netip.ParseAddrPort(socket.Local)
	peer, _ := netip.ParseAddrPort(socket.Peer)
	if !peer.Addr().IsLoopback() && peer.Addr() != local.Addr() {
		return 0
	}
	inode, found := inodes()[connection{peer, local}]
	if !socket.Inbound && (found || socket.TCP != nil && socket.TCP.State == "syn-sent") {
		for _, listener := range listenersFor(peer) {
			inode = cmp.Or(inode, inodes()[connection{local: listener}])
		}
	}
	return inode
}

// unixOwner names the one process that has accepted connections at a path, or else the one that
// listens there, which may be a service manager. The table does not pair a connection's ends.
func (s ownerSearch) unixOwner(path, table string) int {
	const listeningFlag = "00010000"
	var listening, accepting []int
	for line := range strings.Lines(table) {
		switch f := strings.Fields(line); {
		case len(f) < 8 || !strings.HasSuffix(line, " "+path+"\n"):
		case f[3] == listeningFlag:
			listening = append(listening, s.havingSocket(uint64(lastNumber(f[:7], 10)))...)
		default:
			accepting = append(accepting, s.havingSocket(uint64(lastNumber(f[:7], 10)))...)
		}
	}
	if slices.Sort(accepting); len(accepting) > 0 && accepting[0] == accepting[len(accepting)-1] {
		return accepting[0]
	}
	return s.choose(listening)
}
