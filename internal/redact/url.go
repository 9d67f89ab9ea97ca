package redact

import "strings"

const (
	scheme = `[a-zA-Z][\w+.-]*://`
	host   = `(?:[^\s:@/?#,\[]*|\[[\w:.%]*\])(?::\d+)?`
)

var (
	urlStart     = pattern(`"(?:` + scheme + `|//)|` + scheme + `|\B//[^\s/@]+@`)
	schemePrefix = pattern(`^(?:` + scheme + `|//)`)
	quotedURL    = pattern(`^(` + inQuotes + `)"(?:[\s:,;.)}\]]|$)`)
	bareURL      = pattern(`^[^\s?#]*(?:[?#]` + restOfQuery + `)?`)
	// nextURL is where the search for the end of a password stops.
	nextURL = pattern(`\n|[\s"][("'<\[]?` + scheme)
	// loginEnd matches up to the last @ that an address follows.
	loginEnd = pattern(`^.*@` + hostAndMore)

	// hosts is one or more hosts, each with or without a port, up to the path.
	hosts = pattern(`^` + host + `(?:,` + host + `)*(?:[/?#;]|$)`)
	// certainHost is a host that cannot be taken for a user and the start of a password.
	certainHost = pattern(`^(?:[^\s:@/?#]*|(?:localhost|\[[\w:.%]*\]|[\w-]+(?:\.[\w-]+)+):\d+)(?:[/?#]|$)`)
	// beforeScope is what comes before the @ of a path such as /@scope/name.
	beforeScope = pattern(`^[\w.-]+:\d+/$`)
)

// redactURLs redacts each address that has a scheme.
func redactURLs(text string) string {
	var out strings.Builder
	for {
		at := urlStart().FindStringIndex(text)
		if at == nil {
			return out.String() + text
		}
		start, quoted := at[0], text[at[0]] == '"'
		if quoted {
			start++
		}
		end := start + urlLength(text[start:], quoted)
		out.WriteString(text[:start] + redactAddress(text[start:end]))
		text = text[end:]
	}
}

// urlLength is the length of the URL at the start of text. A URL that may have a password runs past
// spaces and quotes, to the word with the last @ on the line.
func urlLength(text string, quoted bool) int {
	front := len(schemePrefix().FindString(text))
	wordEnd := func(from int) int {
		return from + len(strings.TrimRight(bareURL().FindString(text[from:]), closers))
	}
	var end int
	if inside := quotedURL().FindStringSubmatch(text); quoted && inside != nil {
		end = len(inside[1])
	} else {
		end = wordEnd(front)
	}
	if certainHost().MatchString(text[front:end]) {
		return end
	}
	rest := text[end:]
	if at := nextURL().FindStringIndex(rest); at != nil {
		rest = rest[:at[0]]
	}
	if hosts().MatchString(text[front:end]) { // It is probably whole, so an email address after it is no sign of a password.
		rest = loginEnd().FindString(rest)
	}
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		return wordEnd(end + at)
	}
	return end
}

// redactAddress redacts one whole address, which need not be a valid URL.
func redactAddress(address string) string {
	front := schemePrefix().FindString(address)
	rest := address[len(front):]
	if at := strings.LastIndex(rest, "@"); at >= 0 && endsLogin(rest, at) {
		login := rest[:at]
		if rest = rest[at+1:]; strings.ContainsAny(login, "?#") {
			return front + "…" // The @ may be in the query.
		}
		if strings.ContainsAny(login, ` "/…`) {
			front += "…@" // It may have been more than a login.
		}
	} else if front != "" && !hosts().MatchString(rest) {
		return front + "…"
	}
	if i := strings.IndexAny(rest, "?#"); i >= 0 {
		rest = rest[:i]
	}
	return front + rest
}

// endsLogin reports whether the @ at this index may end a user and a password, and is not just in the path or the query.
func endsLogin(address string, at int) bool {
	path, _, inQuery := strings.Cut(address[:at], "?")
	switch {
	case beforeScope().MatchString(address[:at]):
		return false
	case strings.Contains(path, "://"): // a further URL
		return true
	}
	// What looks like a port, or a colon in the path, may start a password.
	return !certainHost().MatchString(address) || !inQuery && strings.Contains(path, ":")
}
