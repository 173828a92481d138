package secrets

import (
	"slices"
	"strings"
)

func isYAML(path string) bool {
	return matches(strings.ToLower(path), []string{"*.yaml", "*.yml", "*.yaml.tpl", "*.yaml.j2", "*.yml.j2"})
}

// maskManifests hides the values of Kubernetes Secrets in YAML. Their files have
// names like any other manifest's, and their keys need not sound secret.
func maskManifests(lines []string) {
	for len(lines) > 0 {
		end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "---") })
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
			if column := strings.Index(line, "kind:"); declaredKind(line) == "Secret" && (column == 0 || isList) {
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

// maskData masks what is indented under a data or stringData key in one of
// columns. A template's expressions are code, and are kept.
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
			if column := strings.Index(line, heading); columns[column] && (heading == "data:" || heading == "stringData:") {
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
