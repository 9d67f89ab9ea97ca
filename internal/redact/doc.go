// Package redact takes the secrets of URLs and connection strings out of an error's text. Where it
// cannot tell where a secret ends, it takes out too much. It imports only package panics.
package redact
