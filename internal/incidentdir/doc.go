// Package incidentdir keeps a directory of incident files within a number and a size. It replaces a
// file atomically, and deletes none that it did not write. It imports no other package of this module.
package incidentdir
