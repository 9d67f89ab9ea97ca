package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTooManySourcesAreRefused(t *testing.T) {
	args := slices.Repeat([]string{"dump.txt"}, maxSources+1)
	if _, err := parseOptions(args[1:]); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := parseOptions(args); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
		t.Errorf("past the limit: %v", err)
	}
}
