package kernel

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// A tcpRow is a socket in /proc/net/tcp or tcp6.
type tcpRow struct {
	local, peer netip.AddrPort
	listening   bool
	// inode is zero for a connection that no process has accepted, or that its process has closed.
	inode uint64
}

var tcpTables = [...]string{"/tcp", "/tcp6"}

// tcpRows yields the rows of a table, which has its listeners first. The kernel makes rows only as they are read.
func tcpRows(path string) iter.Seq[tcpRow] {
	return func(yield func(tcpRow) bool) {
		table, err := os.Open(path)
		if err != nil {
			return
		}
		defer table.Close()
		lines := bufio.NewScanner(table)
		lines.Scan() // the heading
		for lines.Scan() {
			f := strings.Fields(lines.Text())
			if len(f) < 10 {
				return
			}
			inode, _ := strconv.ParseUint(f[9], 10, 64)
			if !yield(tcpRow{tableAddress(f[1]), tableAddress(f[2]), f[3] == "0A", inode}) {
				return
			}
		}
	}
}

// tableAddress reads an address such as "0100007F:1F90", whose host is 32-bit words in the machine's order.
func tableAddress(text string) netip.AddrPort {
	hostText, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(hostText)
	for word := raw; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	host, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(host.Unmap(), uint16(port))
}

// tcpListeners lists the addresses that are listened on in the network namespace whose tables are in dir.
func tcpListeners(dir string) []netip.AddrPort {
	var addresses []netip.AddrPort
	for _, table := range tcpTables {
		for row := range tcpRows(dir + table) {
			if !row.listening {
				break
			}
			addresses = append(addresses, row.local)
		}
	}
	return addresses
}
