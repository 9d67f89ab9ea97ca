// Package otelwatch puts the watchdog's diagnosis on the OpenTelemetry span of the run that it is
// about: the span in the context that was passed to Run.
//
// It imports only the OpenTelemetry API and stuckdump's own packages.
package otelwatch
