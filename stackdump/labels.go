package stackdump

import (
	"strconv"
	"strings"
)

// parseLabels reads a label set in any of its three spellings:
// {"k":"v"} in debug=1, {"k": "v"} in a Go 1.26 traceback and {k: v} in Go 1.27.
func parseLabels(text string) (map[string]string, bool) {
	rest, ok := strings.CutPrefix(text, "{")
	labels := map[string]string{}
	for ok {
		if rest == "}" {
			return labels, true
		}
		var key, value string
		if key, rest, ok = cutLabelString(rest); !ok {
			break
		}
		if rest, ok = strings.CutPrefix(rest, ":"); !ok {
			break
		}
		value, rest, ok = cutLabelString(strings.TrimPrefix(rest, " "))
		labels[key] = value
		if ok && rest != "}" {
			rest, ok = strings.CutPrefix(rest, ", ")
		}
	}
	return nil, false
}

func cutLabelString(text string) (value, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text, `:,}&"`)
		if end < 0 {
			return "", "", false
		}
		return text[:end], text[end:], true
	}
	quoted, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", "", false
	}
	value, err = strconv.Unquote(quoted)
	return value, text[len(quoted):], err == nil
}
