// Package report presents what a watchdog and the command find.
//
// An [Event] is one alert, and a [Sink] receives events: [NewZapSink] and [NewSlogSink] log them,
// and [NewFileSink] keeps a file for each incident. A [Report] is the diagnosis of one or more
// processes: [WriteText], [WriteJSON], [WriteHTML] and [WritePprof] show it, and [Read] opens one
// again, from JSON, an incident file or alerts pasted from a log. [StatusHandler] serves a
// watchdog's [Status].
//
// Names of jobs, functions and files are treated as untrusted: they stay text in a terminal and in
// a page. Of this module, the package imports only stackdump and diagnose.
package report
