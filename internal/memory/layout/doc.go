// Package layout knows where each Go release on 64-bit Linux keeps what a traceback needs: the
// offsets of the runtime's fields and the values of its constants. All of it comes from DWARF,
// either the target's own or, through the files in releases/, that of a program built for the purpose.
//
// To add a release, run this in the module's root with that release's go command:
//
//	STUCKDUMP_RECORD=1 go test ./internal/memory -run RecordedLayout
//
// It imports nothing of this module.
package layout
