package symbols

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// maxImportLines bounds one import statement.
const maxImportLines = 200

// imports is what a file's import statements say.
type imports struct {
	// from has each imported name's source: a path in Go and JavaScript, and the whole
	// statement in other languages.
	from map[string]string
	// wildcards has the sources of the statements that import every name.
	wildcards []string
	// aliases maps each name that an import introduces by renaming to the original name.
	aliases map[string]string
	// lines has the numbers of the statements' lines.
	lines map[int]bool
}

// importTable reads the file's imports on first use.
func (f *file) importTable() *imports {
	if f.imports != nil {
		return f.imports
	}
	f.imports = &imports{
		from: map[string]string{}, aliases: map[string]string{}, lines: map[int]bool{},
	}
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
	isWildcard := strings.Contains(code, "*") && f.language != javascript
	if isWildcard && len(f.imports.wildcards) < maxImportLines {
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

// importFit returns how likely it is that a name which f imports from source is
// declared in target. Packages re-export, so a miss is seldom certain.
func (f *file) importFit(source string, target *file) float64 {
	isInOwnCrate := hasWord(source, "crate") || hasWord(source, "super")
	switch {
	case f.language == golang:
		return goImportFit(source, target)
	case f.language == javascript && strings.HasPrefix(source, "."):
		wanted := path.Join(f.dir, source)
		stem := withoutEnding(target.doc.Path)
		if stem == wanted || stem == withoutEnding(wanted) || stem == path.Join(wanted, "index") {
			return certain
		} else if strings.HasPrefix(target.doc.Path, strings.TrimSuffix(wanted, "index")) {
			return likely
		}
		return plausible
	case f.language == rust && isInOwnCrate && crateOf(f) != crateOf(target):
		return 0
	case hasWord(source, target.module()) &&
		(f.language != java || hasWord(source, path.Base(target.dir))):
		return certain
	case f.language == java:
		if strings.Contains(source, path.Base(target.dir)+".*") {
			return likely
		}
		return 0
	case hasWord(source, path.Base(strings.TrimSuffix(target.dir, "/src"))):
		return likely
	case strings.HasPrefix(source, "from ."), isInOwnCrate:
		return plausible
	}
	return possible
}

// goImportFit is importFit for Go. go.mod is not read, so the path of the module is not known,
// and a package at or near the root can be matched only by its name.
func goImportFit(source string, target *file) float64 {
	hasDomain := strings.Contains(source, ".")
	isNearRoot := !strings.Contains(target.dir, "/") && hasWord(source, target.module()) &&
		(target.dir == "." || hasDomain)
	switch {
	case strings.HasSuffix(source, "/"+target.dir):
		return certain
	case isNearRoot, hasDomain && path.Base(source) == target.module():
		return plausible
	}
	return 0
}

// crateOf returns the directory above a Rust file's src, or else its own.
func crateOf(f *file) string {
	crate, _, _ := strings.Cut("/"+f.dir+"/", "/src/")
	return crate
}

func withoutEnding(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

// maxAliases is how many renamed imports of one file are followed.
const maxAliases = 200

// defaultExport is recorded as the original name of a JavaScript default import, as in
// "import x from". Only the imported file can say which name that stands for.
const defaultExport = "default"

// readAliases records the names that an import statement gives to what it imports.
func (f *file) readAliases(code string) {
	separator := "as"
	switch keyword, rest := cutWord(code); {
	case f.language == rust, f.language == python && keyword == "from":
	case f.language == javascript && keyword == "import":
		code, _, _ = strings.Cut(rest, `"`)
		if local, after := cutWord(code); firstWord(after) == "from" || startsWithAny(after, ",") {
			f.imports.addAlias(local, defaultExport)
		}
	case f.language == javascript && valueWords.has(keyword) && startsWithAny(rest, "{"):
		// const { a: b } = require(…)
		code, _, _ = strings.Cut(rest, "}")
		separator = ":"
	default:
		return
	}
	for i, original := range words(code) {
		after := strings.TrimLeft(code[i+len(original):], " ")
		after, isRenamed := strings.CutPrefix(after, separator+" ")
		if isRenamed {
			f.imports.addAlias(firstWord(after), original)
		}
	}
}

func (m *imports) addAlias(local, original string) {
	if isName(local) && isName(original) && local != original && len(m.aliases) < maxAliases {
		m.aliases[local] = original
	}
}

// original returns the name that f imports under the alias local, or "" if local is no alias.
func (f *file) original(local string) string { return f.importTable().aliases[local] }

// defaultName returns the name of what a JavaScript file exports by default, or "".
func (f *file) defaultName() string {
	if f.language != javascript {
		return ""
	} else if f.exportedByDefault == nil {
		name := f.findDefaultName()
		f.exportedByDefault = &name
	}
	return *f.exportedByDefault
}

func (f *file) findDefaultName() string {
	for _, n := range f.outline().linesWith(defaultExport) {
		rest, ok := strings.CutPrefix(f.code(n), "export default ")
		if !ok {
			continue
		}
		if d := f.declaration(n); d.isNamed() {
			return d.name
		}
		if name := strings.TrimSuffix(rest, ";"); name == firstWord(name) && isName(name) {
			return name
		}
	}
	return ""
}

// modules indexes JavaScript files by path without the ending, as imports name them.
type modules map[string]*file

func (m modules) add(f *file) {
	if stem := withoutEnding(f.doc.Path); f.language == javascript && m[stem] == nil {
		m[stem] = f
	}
}

// declaredName returns the name in the declaration of what f imports under the alias local.
// It returns "" if local is no alias, or if the name cannot be found.
func (m modules) declaredName(f *file, local string) string {
	original := f.original(local)
	if original != defaultExport || f.language != javascript {
		return original
	}
	if source := f.importTable().from[local]; strings.HasPrefix(source, ".") {
		wanted := path.Join(f.dir, source)
		for _, stem := range []string{wanted, withoutEnding(wanted), path.Join(wanted, "index")} {
			if target := m[stem]; target != nil {
				return target.defaultName()
			}
		}
	}
	return ""
}

// unalias returns the use with the declared name in place of an imported alias.
func (m modules) unalias(u use) use {
	if u.form == bare {
		if name := m.declaredName(u.file, u.name); name != "" && name != u.name {
			u.name, u.alias = name, u.name
		}
	}
	return u
}

// readAliasUses collects the uses of wanted names that a file imports under aliases.
func (s *scan) readAliasUses(f *file, usesInFile map[string]int) {
	for _, local := range slices.Sorted(maps.Keys(f.outline().importTable().aliases)) {
		name := s.modules.declaredName(f, local)
		q := s.queries[name]
		if q == nil || name == local || !q.covers(f) {
			continue
		}
		for _, n := range f.linesWith(local) {
			if !s.wantsUse(q, usesInFile[name]) {
				break
			}
			s.lines++
			for _, u := range f.uses(n) {
				if u.name == local && u.form == bare && !f.importTable().lines[n] {
					u.name, u.alias = name, local
					s.keepUse(q, u, usesInFile)
				}
			}
		}
	}
}

// importsByDefault reports whether f imports a module whose default export is wanted. Such
// an import can give the export any name, so the module's name is all that identifies it.
func (s *scan) importsByDefault(f *file) bool {
	if f.language != javascript {
		return false
	}
	for module := range s.defaultModules {
		for rest, n := f.doc.Text, 1; ; n++ {
			at := strings.Index(rest, module)
			if at < 0 {
				break
			}
			n += strings.Count(rest[:at], "\n")
			if f.outline().importTable().lines[n] && strings.Contains(f.masked(n), module) {
				return true
			}
			_, rest, _ = strings.Cut(rest[at:], "\n")
		}
	}
	return false
}

// maxDefaultModules bounds the passes that importsByDefault makes over each file.
const maxDefaultModules = 50

// wantDefaultImports makes the scan follow default imports of d's file, if d is that
// file's default export.
func (s *scan) wantDefaultImports(d *declaration) {
	if d.owner != "" || len(s.defaultModules) == maxDefaultModules ||
		d.file.defaultName() != d.name {
		return
	}
	s.defaultModules["/"+d.file.module()] = true
	s.modules.add(d.file) // a deleted file is not among the scan's files
}
