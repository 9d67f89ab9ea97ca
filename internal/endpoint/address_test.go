package endpoint

import (
	"slices"
	"strings"
	"testing"
)

func TestIsAddress(t *testing.T) {
	for _, s := range []string{
		"localhost:6060", ":6060", "[::1]:6060", "10.0.0.1:6060/admin", "https://host", "unix:/run/app.sock",
		"ann:secret@host", "token@host:6060", "host/debug/pprof/goroutine", "host:6060?token=x",
	} {
		if !IsAddress(s) {
			t.Errorf("%q is taken for a file", s)
		}
	}
	for _, s := range []string{
		"dump.txt", "6060", `C:\dumps\a.txt`, "C:/dumps/a.txt", "dumps/12:30", "dump-12:30.txt", "app@2.log",
		"./debug/pprof/goroutine", "/tmp/debug/pprof/goroutine",
	} {
		if IsAddress(s) {
			t.Errorf("%q is taken for an address", s)
		}
	}
}

func TestAddressName(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:6060":                         "localhost:6060",
		"ann:secret@host:6060":                   "host:6060",
		"https://ann:se@cret@host/a?token=x#y":   "https://host/a",
		"https://host/@ann/dump.txt":             "https://host/@ann/dump.txt",
		"http://host?mail=ann@host&token=secret": "http://host",
		"http://ann:sec/ret@host":                "http://host",
		"http://ann:123/secret@host":             "http://host",
		"http://ann:%zz@host":                    "http://host",
		"http://ann:sec#ret@host":                "http://…",
		"ftp://ann:secret@host":                  "ftp://host",
	} {
		if got := Name(address); got != want {
			t.Errorf("Name(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestLayoutOf(t *testing.T) {
	const profile, status = "/debug/pprof/goroutine", "/debug/stuckdump/status.json"
	for path, want := range map[string][]string{
		"":                         {profile, status},
		"/":                        {profile, status},
		"/debug/pprof/":            {profile, status},
		"/a/debug/pprof/goroutine": {"/a" + profile, "/a" + status},
		"/a/debug/stuckdump/":      {"/a" + profile, "/a" + status},
		"/prof/goroutine":          {"/prof/goroutine", status},
		"/jobs/status.json":        {profile, "/jobs/status.json"},
		"/a%2Fb/":                  {"/a%2Fb" + profile, "/a%2Fb/goroutine", asGiven, "/a%2Fb" + status, "/a%2Fb/status.json"},
	} {
		l, err := layoutOf(path)
		if got := slices.Concat(l.profiles, l.statuses); err != nil || !slices.Equal(got, want) {
			t.Errorf("layoutOf(%q) = %q, %v; want %q", path, got, err, want)
		}
	}
	if _, err := layoutOf("/debug/pprof/profile"); err == nil || !strings.Contains(err.Error(), profile) {
		t.Errorf("the CPU profile's path gives %v, want a pointer to the goroutine profile", err)
	}
}
