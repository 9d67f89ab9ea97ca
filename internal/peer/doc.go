// Package peer says what TCP shows of the other end of a connection. It imports only stackdump.
package peer
