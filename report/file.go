package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incidentdir"
	"github.com/stuckdump/stuckdump/internal/logfield"
	"github.com/stuckdump/stuckdump/internal/words"
)

// FileLimits cap what a file sink keeps. Past either, the files that changed longest ago go.
type FileLimits struct {
	// MaxFiles is how many incidents are kept. Zero means 100.
	MaxFiles int
	// MaxBytes is their size in all, at least 64 KiB. Zero means 32 MiB.
	MaxBytes int64
}

const (
	// minFileBytes has room for an incident's first and latest events.
	minFileBytes = 64 << 10
	maxFileBytes = 256 << 10
)

// NewFileSink returns a sink that keeps a JSON file in dir for each incident, with its full
// diagnosis and its events, for [Read] and the command to open later. It creates dir if need be.
// Files are 0600 and are replaced atomically, and the sink deletes none but incident files.
func NewFileSink(dir string, limits FileLimits) (Sink, error) {
	limits = FileLimits{MaxFiles: cmp.Or(limits.MaxFiles, 100), MaxBytes: cmp.Or(limits.MaxBytes, 32<<20)}
	if limits.MaxFiles < 1 || limits.MaxBytes < minFileBytes {
		return nil, fmt.Errorf("keeping incidents in %s: MaxFiles must be at least 1 and MaxBytes at least %d, or zero for the defaults", dir, minFileBytes)
	}
	files, err := incidentdir.Open(dir, limits.MaxFiles, limits.MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("keeping incidents in %q: %w; name a directory that this process can write to", dir, err)
	}
	return fileSink{files, int(min(maxFileBytes, limits.MaxBytes))}, nil
}

type fileSink struct {
	files     *incidentdir.Dir
	fileBytes int
}

func (s fileSink) Emit(e Event) error {
	if e.Incident == "" {
		return nil
	}
	return s.files.Update(e.Job, e.Incident, func(old []byte) ([]byte, error) {
		var file incidentFile
		if json.Unmarshal(old, &file) != nil {
			// The incident is new, or its file was damaged: either way the event starts it afresh.
			file = incidentFile{}
		}
		file.Format, file.Incident, file.Job = incidentFormat, logfield.Clip(e.Incident, textBudget), logfield.Clip(e.Job, textBudget)
		file.Events = append(file.Events, e.WithoutError())
		if e.improves(file.Finding) {
			file.Finding = e.Finding
		}
		return file.encode(s.fileBytes)
	})
}

// incidentFormat is the version of the incident files that this package writes. Fields may be added
// within a version.
const incidentFormat = 1

// An incidentFile is the JSON that the file sink keeps for one incident.
type incidentFile struct {
	Format   int    `json:"incident_format"`
	Incident string `json:"incident"`
	Job      string `json:"job"`
	// Finding is the latest diagnosis, with none of the clipping that an alert gets.
	Finding *diagnose.Finding `json:"finding,omitempty"`
	// Events are oldest first. EventsOmitted counts those taken out after the first, for room.
	Events        []Event `json:"events"`
	EventsOmitted int     `json:"events_omitted,omitempty"`
}

// encode returns the file in at most limit bytes. For room it gives up the older half of the events
// between the first and the last, and at worst the full diagnosis, of which the events have most.
func (f *incidentFile) encode(limit int) ([]byte, error) {
	for {
		data, err := words.JSON(f)
		switch between := len(f.Events) - 2; {
		case err != nil, len(data) <= limit:
			return data, err
		case between > 0:
			drop := (between + 1) / 2
			f.Events, f.EventsOmitted = slices.Delete(f.Events, 1, 1+drop), f.EventsOmitted+drop
		case f.Finding != nil:
			f.Finding = nil
		default:
			return nil, fmt.Errorf("two events take over %d bytes; raise MaxBytes", limit)
		}
	}
}

func (f *incidentFile) report() *Report {
	// The full diagnosis goes back on the event that it came from.
	source := &Event{}
	for i, e := range f.Events {
		if e.improves(source.Finding) {
			source = &f.Events[i]
		}
	}
	source.Finding = cmp.Or(f.Finding, source.Finding)
	if f.EventsOmitted > 0 {
		return fromEvents(f.Events, words.Plural(f.EventsOmitted, "alert")+" after the first left out, to keep the file within its size")
	}
	return fromEvents(f.Events)
}
