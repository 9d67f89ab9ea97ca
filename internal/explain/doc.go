// Package explain turns the facts of a diagnosis into sentences. Nothing branches on what it returns.
// The phrases that belong to one library are in its rows, in package rules.
package explain
