package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/logfield"
	"github.com/stuckdump/stuckdump/internal/words"
)

// quotedBytes is how much of a bad value an error shows.
const quotedBytes = 64

// documentKeys are the first keys of our documents, as written or with their keys sorted.
var documentKeys = []string{"schema", "sources", "findings", "events", "incident_format", "captures"}

// startsLikeDocument allows for lines of prose before it, as when it is pasted from a ticket.
func startsLikeDocument(head []byte) bool {
	before, object, _ := bytes.Cut(head, []byte("{"))
	indent := before[bytes.LastIndexByte(before, '\n')+1:]
	object = bytes.TrimSpace(object)
	return len(bytes.TrimSpace(indent)) == 0 &&
		slices.ContainsFunc(documentKeys, func(key string) bool { return bytes.HasPrefix(object, []byte(strconv.Quote(key))) })
}

// decodeDocument opens a report, an incident file or a status. It returns neither a report nor an
// error for data that only starts like one.
func decodeDocument(data []byte) (*Report, error) {
	data = data[bytes.IndexByte(data, '{'):]
	// What follows a pasted document is a code fence or more prose.
	if end := bytes.LastIndexByte(data, '}'); end > 0 && !bytes.Contains(data[end:], []byte("{")) {
		data = data[:end+1]
	}
	// The version is read first, since a later one may give other fields other types.
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		// What starts just as this package begins a document is ours, and any other may be a log.
		const ownStart = `^\{\s*("incident_format"|"schema"\s*:\s*\d+\s*,\s*("sources"|"time"[^,]*,\s*"(started|healthy)"))\s*:`
		if !regexp.MustCompile(ownStart).Match(data) {
			return nil, nil
		}
		return nil, fmt.Errorf("the report is damaged or cut short (%w); save it again, one to a file", err)
	}
	switch {
	case keys["incident_format"] != nil:
		return decodeAs(data, "incident file", keys["incident_format"], incidentFormat, (*incidentFile).report)
	case keys["schema"] != nil && keys["findings"] != nil:
		return decodeAs(data, "report", keys["schema"], Schema, func(r *Report) *Report { return r })
	case keys["schema"] != nil && keys["recent"] != nil:
		return decodeAs(data, "status", keys["schema"], Schema, (*Status).report)
	}
	return nil, nil
}

func decodeAs[T any](data []byte, name string, version []byte, newest int, report func(*T) *Report) (*Report, error) {
	switch n, err := strconv.Atoi(string(bytes.TrimSpace(version))); {
	case err != nil || n < 1:
		return nil, fmt.Errorf("the %s is damaged (its version is %s, where stuckdump writes %d); use the file as it was saved",
			name, words.Printable(logfield.Clip(string(version), quotedBytes)), newest)
	case n > newest:
		return nil, fmt.Errorf("the %s has version %d, and this stuckdump reads up to version %d; use a newer stuckdump", name, n, newest)
	}
	var doc T
	if err := json.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("the %s is damaged (%w); save it again", name, err)
	}
	r := report(&doc)
	for i := range r.Findings {
		if v := r.Findings[i].Verdict; v != "" && v != diagnose.Stuck && v != diagnose.Waiting && v != Over {
			return nil, fmt.Errorf("the %s is damaged (finding %d has the verdict %q); save it again", name, i+1, logfield.Clip(string(v), quotedBytes))
		}
	}
	return r, nil
}
