package kernel

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/stuckdump/stuckdump/stackdump"
)

// addPeers looks up the other end of each connection in the tables of the process's network namespace.
func (s *ownerSearch) addPeers(dir string, sockets []stackdump.Socket) {
	tcp := sync.OnceValue(func() map[connection]uint64 { return tcpInodes(dir) })
	unixTable := sync.OnceValue(func() string { return readText(dir + "/unix") })
	unixOwners := map[string]func() int{}
	for i := range sockets {
		socket := &sockets[i]
		var owner func() int
		switch {
		case socket.Peer == "":
		case socket.Network == "tcp":
			if inode := tcpPeer(socket, tcp); inode != 0 {
				c := cmp.Or(s.byInode[inode], &claim{})
				s.byInode[inode], owner = c, func() int { return s.owner(c) }
			}
		case socket.Network == "unix":
			if unixOwners[socket.Peer] == nil {
				unixOwners[socket.Peer] = s.unixOwner(socket.Peer, unixTable())
			}
			owner = unixOwners[socket.Peer]
		}
		if owner != nil {
			s.slots = append(s.slots, slot{&socket.PeerProcess, owner})
		}
	}
}

// A connection is a socket's two addresses. A listener's peer is zero.
type connection struct{ local, peer netip.AddrPort }

func tcpInodes(dir string) map[connection]uint64 {
	// The kernel takes milliseconds over each table, however empty.
	var tables [len(tcpTables)][]tcpRow
	var reads sync.WaitGroup
	for i, table := range tcpTables {
		reads.Go(func() { tables[i] = slices.Collect(tcpRows(dir + table)) })
	}
	reads.Wait()
	inodes := map[connection]uint64{}
	for _, row := range slices.Concat(tables[:]...) {
		if row.listening {
			row.peer = netip.AddrPort{}
		}
		inodes[connection{row.local, row.peer}] = row.inode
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
func (s *ownerSearch) unixOwner(path, table string) func() int {
	const listeningFlag = "00010000"
	listener, accepted := &claim{}, &claim{}
	for line := range strings.Lines(table) {
		f := strings.Fields(line)
		if len(f) < 8 || !strings.HasSuffix(line, " "+path+"\n") {
			continue
		}
		inode := uint64(lastNumber(f[:7], 10))
		if s.byInode[inode] = accepted; f[3] == listeningFlag {
			s.byInode[inode] = listener
		}
	}
	return func() int {
		if len(accepted.pids) == 1 {
			return accepted.pids[0]
		}
		return s.owner(listener)
	}
}
