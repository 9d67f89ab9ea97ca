package endpoint

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	pprofDir  = "/debug/pprof"
	statusDir = "/debug/stuckdump"
)

var (
	schemePrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`) })
	// A file's name may have a colon too, so without a scheme it takes a port, a password or pprof's path.
	bareAddress = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^((\[[^\]]+\]|[^/\\:]*):\d+($|[/?#])|[^/\\:]+:.*@|[^/\\]+@[^/\\]+:\d+|[^/\\.][^/\\]*` + pprofDir + `)`)
	})
)

// IsAddress reports whether s is written as an endpoint's address and not as a file's name.
func IsAddress(s string) bool {
	return schemePrefix().MatchString(s) || strings.HasPrefix(s, "unix:") || bareAddress().MatchString(s)
}

// Name returns an address without its user, password and query, fit to be shown.
func Name(address string) string {
	if strings.HasPrefix(address, "unix:") {
		return address
	}
	scheme := schemePrefix().FindString(address)
	rest := address[len(scheme):]
	shown, query := rest, ""
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		shown, query = rest[:i], rest[i:]
	}
	authority, _, _ := strings.Cut(shown, "/")
	if _, err := parseURL(address); err != nil {
		if strings.Contains(query, "@") {
			// The password may hold the question mark, or the query the at sign: neither side is safe.
			return scheme + "…"
		}
		authority = shown
	}
	return scheme + shown[strings.LastIndex(authority, "@")+1:]
}

// parseURL never quotes the address in an error, as url.Parse does.
func parseURL(address string) (*url.URL, error) {
	if !schemePrefix().MatchString(address) {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil, u.Host == "", splitsPassword(u):
		return nil, errors.New("not a valid address; write host:port or http://host:port/path, with any special characters of a password percent-encoded")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("cannot fetch over %s; write http://, https:// or unix:PATH", u.Scheme)
	case u.Hostname() == "":
		u.Host = net.JoinHostPort("localhost", u.Port())
	}
	u.Fragment = ""
	return u, nil
}

// splitsPassword spots a password with a slash in it, whose first half has been read as a host or port.
func splitsPassword(u *url.URL) bool {
	return strings.Contains(u.Path+u.Fragment, "@") && (u.User != nil || strings.Contains(u.Host, ":"))
}

// A layout is where an address suggests that a process has its handlers. Paths are in escaped form.
type layout struct {
	// profiles are the paths at which the goroutine profile may be, the likeliest first.
	profiles []string
	// statuses are those at which a watchdog's status may be.
	statuses []string
}

// asGiven stands among the profiles for the address itself, which may be that of a saved dump.
const asGiven = ""

func layoutOf(path string) (layout, error) {
	path = strings.TrimRight(path, "/")
	under := func(prefix string) layout {
		return layout{
			profiles: []string{prefix + pprofDir + "/goroutine"},
			statuses: []string{prefix + statusDir + "/status.json"},
		}
	}
	if prefix, name, ok := strings.Cut(path+"/", pprofDir+"/"); ok {
		// Another profile is never requested: some of them run for half a minute.
		if name != "" && name != "goroutine/" {
			return layout{}, fmt.Errorf("not the goroutine profile; use %s/goroutine, or only host:port", prefix+pprofDir)
		}
		return under(prefix), nil
	}
	if prefix, _, ok := strings.Cut(path+"/", statusDir+"/"); ok {
		return under(prefix), nil
	}
	l := under("")
	switch {
	case strings.HasSuffix(path, "/goroutine"):
		l.profiles = []string{path}
	case strings.HasSuffix(path, "/status.json"):
		l.statuses = []string{path}
	case path != "":
		l = under(path)
		l.profiles = append(l.profiles, path+"/goroutine", asGiven)
		l.statuses = append(l.statuses, path+"/status.json")
	}
	return l, nil
}

// withoutParams drops some parameters from a raw query, and leaves the rest as they were written.
func withoutParams(query string, drop func(name, value string) bool) string {
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(param string) bool {
		name, value, _ := strings.Cut(param, "=")
		return param == "" || drop(name, value)
	}), "&")
}

// isPprofParam picks the parameters that choose what pprof's handler returns.
func isPprofParam(name, _ string) bool {
	return name == "debug" || name == "seconds" || name == "gc"
}
