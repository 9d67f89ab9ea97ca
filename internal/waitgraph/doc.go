// Package waitgraph links each wait to the goroutines that it is behind: a lock's holder, the other
// end of a channel, a group's children. A [Link] is data, and [Link.Proven] alone decides what counts
// as proven. The package also finds the goroutines of runs, and what may be reset to free one.
//
// It makes no sentences, and imports only stackdump, diagnose, rules, classify and peer.
package waitgraph
