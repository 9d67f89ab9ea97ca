package render

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/report"
)

//go:embed page
var pageFiles embed.FS

// joinFiles has line ends as a browser hashes them, which a checkout on Windows may have changed.
func joinFiles(names ...string) string {
	var text []byte
	for _, name := range names {
		data, _ := pageFiles.ReadFile("page/" + name) // It is part of the binary.
		text = append(text, data...)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// HTML writes the report as one page that needs no other file and no network.
func HTML(w io.Writer, r *report.Report) error {
	data, err := renderPage(reportView(r, time.Now()))
	if err == nil {
		_, err = w.Write(data)
	}
	if err != nil {
		return fmt.Errorf("writing the report as HTML: %w", err)
	}
	return nil
}

// A pageShell is the constant text before and after a page's data.
type pageShell struct {
	before, after []byte
	// policy lets the page run its own script and style, ask its own server, and nothing else.
	policy string
}

var page = sync.OnceValue(func() pageShell {
	style, script := joinFiles("page.css"), joinFiles("dom.js", "findings.js", "graph.js", "tables.js", "main.js", "live.js")
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", policyHash(script), policyHash(style))
	return pageShell{
		policy: policy,
		before: []byte(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="` + policy + `">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>stuckdump</title>
<link rel="icon" href="data:,">
<style>` + style + `</style>
<body>
<noscript>This page needs JavaScript. Its data is JSON, in the page's source.</noscript>
<script type="application/json" id="data">`),
		after: []byte("</script>\n<script type=\"module\">" + script + "</script>\n</html>\n"),
	}
})

func policyHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func renderPage(v *view) ([]byte, error) {
	// Marshal escapes every "<", so nothing in the data can end its element.
	encoded, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return slices.Concat(page().before, words.PrintableJSON(encoded), page().after), nil
}
