package symbols

import (
	"path"
	"strings"
)

// maxImportLines bounds one import statement.
const maxImportLines = 200

// imports is what a file takes from others.
type imports struct {
	// from has, for each name, the words or the path that say where it comes from.
	from map[string]string
	// wildcards is the same for the statements that import every name.
	wildcards []string
	// aliases has the original of each name that an import renames.
	aliases map[string]string
	// lines are those of the import statements.
	lines map[int]bool
}

func (f *file) imported() *imports {
	if f.imports != nil {
		return f.imports
	}
	f.imports = &imports{from: map[string]string{}, aliases: map[string]string{}, lines: map[int]bool{}}
	keywords := []string{"import"}
	if f.language == rust {
		keywords = []string{"use"}
	} else if f.language == javascript {
		keywords = []string{"import", "require"}
	}
	for _, keyword := range keywords {
		for _, n := range f.linesWith(keyword) {
			if !f.imports.lines[n] {
				f.readImport(n)
			}
		}
	}
	return f.imports
}

// readImport records the statement whose keyword is on line n.
func (f *file) readImport(n int) {
	first := n
	if f.continues(n) { // as in "} = require("
		first = max(f.parent(n), n-maxImportLines, 1)
	}
	var code, source string
	for i, last := first, f.end(first, maxImportLines); i <= last; i++ {
		f.imports.lines[i] = true
		if f.language == golang {
			f.readGoImport(i)
		} else if code += f.code(i) + " "; strings.Contains(f.code(i), `"`) {
			source = quoted(f.masked(i))
		}
	}
	f.readAliases(code)
	if f.language != javascript {
		source = code
	}
	for _, name := range words(code) {
		f.imports.from[name] = source
	}
	if strings.Contains(code, "*") && f.language != javascript && len(f.imports.wildcards) < maxImportLines {
		f.imports.wildcards = append(f.imports.wildcards, source)
	}
}

func (f *file) readGoImport(n int) {
	code := strings.TrimSpace(strings.TrimPrefix(f.code(n), "import"))
	if !strings.Contains(code, `"`) {
		return
	}
	source := quoted(f.masked(n))
	name := path.Base(source)
	if alias := firstWord(code); alias != "" {
		name = alias
	} else if strings.TrimRight(name, "0123456789") == "v" { // a major version
		name = path.Base(path.Dir(source))
	}
	f.imports.from[name] = source
}

// quoted returns the first string of a line.
func quoted(line string) string {
	parts := strings.Split(strings.ReplaceAll(line, "'", `"`), `"`)
	return parts[min(1, len(parts)-1)]
}

// leadsTo returns how likely it is that a name which f imports from source is
// declared in target. Packages re-export, so a miss is seldom certain.
func (f *file) leadsTo(source string, target *file) float64 {
	switch {
	case f.language == golang:
		isOwn := strings.Contains(source, "/") && strings.HasSuffix(source, "/"+target.dir)
		isRoot := !strings.Contains(target.dir, "/") && hasWord(source, target.module()) && (target.dir == "." || strings.Contains(source, "."))
		if isOwn {
			return certain
		} else if isRoot || path.Base(source) == target.module() && strings.Contains(source, ".") {
			return plausible
		}
		return 0
	case f.language == javascript && strings.HasPrefix(source, "."):
		wanted := path.Join(f.dir, source)
		if stem := withoutEnding(target.doc.Path); stem == wanted || stem == withoutEnding(wanted) || stem == path.Join(wanted, "index") {
			return certain
		} else if strings.HasPrefix(target.doc.Path, strings.TrimSuffix(wanted, "index")) {
			return likely
		}
		return plausible
	case f.language == rust && (hasWord(source, "crate") || hasWord(source, "super")) && crateOf(f) != crateOf(target):
		return 0
	case hasWord(source, target.module()) && (f.language != java || hasWord(source, path.Base(target.dir))):
		return certain
	case f.language == java:
		if strings.Contains(source, path.Base(target.dir)+".*") {
			return likely
		}
		return 0
	case hasWord(source, path.Base(strings.TrimSuffix(target.dir, "/src"))):
		return likely
	case strings.HasPrefix(source, "from ."), hasWord(source, "crate"), hasWord(source, "super"):
		return plausible
	}
	return possible
}

// crateOf returns the directory above a Rust file's src, or else its own.
func crateOf(f *file) string {
	crate, _, _ := strings.Cut("/"+f.dir+"/", "/src/")
	return crate
}

func withoutEnding(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }
