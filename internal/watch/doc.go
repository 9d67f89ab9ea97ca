// Package watch polls processes and endpoints from outside, and reports what becomes
// stuck and what is over as a watchdog would. Package diagnosis judges each sample, and package
// incident makes the alerts.
package watch
