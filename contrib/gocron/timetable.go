package gocronwatch

import (
	"slices"
	"time"
)

// horizon is how many due times are copied from gocron at once.
const horizon = 64

// A timetable is a job's due times as gocron computed them, with its time zone, daylight-saving
// policy and limits applied. It is a [watchdog.Schedule] that needs no live scheduler.
// One shorter than the horizon is complete.
type timetable []time.Time

// Next continues a full table at its mean interval. Only a job that has missed all of it gets
// that far, and the estimate keeps its count of missed runs growing.
func (table timetable) Next(t time.Time) time.Time {
	if i := table.after(t); i < len(table) {
		return table[i]
	}
	if len(table) < horizon {
		return time.Time{}
	}
	last := table[len(table)-1]
	interval := max(last.Sub(table[0])/(horizon-1), 1)
	return last.Add((t.Sub(last)/interval + 1) * interval)
}

// after returns the index of the first time after t.
func (table timetable) after(t time.Time) int {
	i, found := slices.BinarySearchFunc(table, t, time.Time.Compare)
	if found {
		i++
	}
	return i
}

// leadsWith reports whether next is the first time after now, with half the horizon to spare.
func (table timetable) leadsWith(next, now time.Time) bool {
	i := table.after(now)
	return i < min(len(table), horizon/2) && table[i].Equal(next)
}
