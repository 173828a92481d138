package secrets

import (
	"slices"
	"strings"
)

func isYAML(path string) bool {
	patterns := []string{"*.yaml", "*.yml", "*.yaml.tpl", "*.yaml.j2", "*.yml.j2"}
	return matches(strings.ToLower(path), patterns)
}

// maskManifests masks the values of Kubernetes Secrets in YAML. A Secret needs a rule of
// its own, because neither its file's name nor its keys need sound secret.
func maskManifests(lines []string) {
	isSeparator := func(line string) bool { return strings.HasPrefix(line, "---") }
	for len(lines) > 0 {
		end := slices.IndexFunc(lines, isSeparator)
		if end < 0 {
			end = len(lines)
		}
		// An indented "kind: Secret" counts only in a List. Elsewhere it may refer to
		// a Secret, or be planted in a script to hide the lines below it from review.
		isList := slices.ContainsFunc(lines[:end], func(line string) bool {
			return strings.HasPrefix(line, "kind:") && strings.HasSuffix(declaredKind(line), "List")
		})
		columns := map[int]bool{}
		for _, line := range lines[:end] {
			column := strings.Index(line, "kind:")
			if declaredKind(line) == "Secret" && (column == 0 || isList) {
				columns[column] = true
			}
		}
		maskData(lines[:end], columns)
		lines = lines[min(end+1, len(lines)):]
	}
}

func declaredKind(line string) string {
	if kind, ok := strings.CutPrefix(strings.TrimLeft(line, " -"), "kind:"); ok {
		return strings.Trim(withoutComment(kind), `"'`)
	}
	return ""
}

func withoutComment(line string) string {
	line, _, _ = strings.Cut(line, " #")
	return strings.TrimSpace(line)
}

// maskData masks the values under each "data:" or "stringData:" key that starts in one of
// columns. A line with a template's expression is code, and is kept.
func maskData(document []string, columns map[int]bool) {
	const none = -1
	dataIndent, keyIndent := none, none
	for i, line := range document {
		text := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch heading := strings.TrimPrefix(withoutComment(text), "- "); {
		case text == "" || strings.HasPrefix(text, "{{"):
		case dataIndent == none || indent <= dataIndent && text[0] != '#':
			dataIndent, keyIndent = none, none
			isData := heading == "data:" || heading == "stringData:"
			if column := strings.Index(line, heading); isData && columns[column] {
				dataIndent = column
			}
		case strings.Contains(text, "{{"):
		case keyIndent != none && indent > keyIndent: // a value of several lines
			document[i] = strings.Replace(line, text, Masked, 1)
		default:
			if text[0] != '#' {
				keyIndent = indent
			}
			key, value, _ := strings.Cut(normalize(text), ": ")
			if value = strings.TrimSpace(value); strings.Trim(value, "|>+-") != "" {
				document[i] = strings.Replace(line, text, text[:len(key)]+": "+Masked, 1)
			}
		}
	}
}
