// Package promwatch exports a watchdog's state and events as Prometheus metrics. alerts.yml, beside
// this file, has alerting rules for them. A scrape takes no capture and never pauses the process.
//
// It imports only the Prometheus client and stuckdump's own packages.
package promwatch
