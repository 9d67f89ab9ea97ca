package stuckdump_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	goBlock  = regexp.MustCompile("(?s)(?:<!-- from: (\\S+) -->\n+)?```go\n(.*?)```")
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInURL = regexp.MustCompile(`[^\w -]`)
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func pages(t *testing.T) []string {
	found, err := filepath.Glob("docs/*.md")
	if err != nil || len(found) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	return append(found, "README.md", "CHANGELOG.md")
}

// Each Go block is an excerpt of a compiled file, or a whole file that is compiled here.
func TestCodeInTheDocsCompiles(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	scratch, overlay := t.TempDir(), map[string]string{}
	var packages []string
	for _, page := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			source, code := block[1], block[2]
			if source != "" {
				if !strings.Contains(words(read(t, source)), words(code)) {
					t.Errorf("%s quotes what is not in %s:\n%s", page, source, code)
				}
				continue
			}
			name := fmt.Sprint(strings.TrimSuffix(filepath.Base(page), ".md"), len(packages))
			file := filepath.Join(scratch, name+".go")
			must(t, os.WriteFile(file, []byte(code), 0o600))
			overlay[filepath.Join("docs", name, "main.go")] = file
			packages = append(packages, "./docs/"+name)
		}
	}
	config, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	must(t, err)
	configFile := filepath.Join(scratch, "overlay.json")
	must(t, os.WriteFile(configFile, config, 0o600))
	args := append([]string{"build", "-o", os.DevNull, "-overlay", configFile}, packages...)
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		prose := goBlock.ReplaceAllString(read(t, page), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := filepath.Join(filepath.Dir(page), match[1]), match[2]
			if match[1] == "" {
				target = page
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !hasAnchor(read(t, target), anchor) {
				t.Errorf("%s: %s has no heading %q", page, target, anchor)
			}
		}
	}
}

func hasAnchor(text, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
