package symbols

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// maxAliases is how many renamed imports of one file are followed.
const maxAliases = 200

// defaultExport stands for what JavaScript's "import x from" renames. Only the
// imported file can say which name that is.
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
	case f.language == javascript && valueWords.has(keyword) && startsWithAny(rest, "{"): // const { a: b } = require(…)
		code, _, _ = strings.Cut(rest, "}")
		separator = ":"
	default:
		return
	}
	for i, original := range words(code) {
		after, isRenamed := strings.CutPrefix(strings.TrimLeft(code[i+len(original):], " "), separator+" ")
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

// original returns the name that f imports as local, or "" if it renames none so.
func (f *file) original(local string) string { return f.imported().aliases[local] }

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
		if rest, ok := strings.CutPrefix(f.code(n), "export default "); !ok {
			continue
		} else if d := f.declaration(n); d.isNamed() {
			return d.name
		} else if name := strings.TrimSuffix(rest, ";"); name == firstWord(name) && isName(name) {
			return name
		}
	}
	return ""
}

// modules has JavaScript files by their paths, without the endings.
type modules map[string]*file

func (m modules) add(f *file) {
	if stem := withoutEnding(f.doc.Path); f.language == javascript && m[stem] == nil {
		m[stem] = f
	}
}

// declaredName returns the name under which what f imports as local is
// declared, or "" if that is no alias or is not known.
func (m modules) declaredName(f *file, local string) string {
	original := f.original(local)
	if original != defaultExport || f.language != javascript {
		return original
	}
	if source := f.imported().from[local]; strings.HasPrefix(source, ".") {
		wanted := path.Join(f.dir, source)
		for _, stem := range []string{wanted, withoutEnding(wanted), path.Join(wanted, "index")} {
			if target := m[stem]; target != nil {
				return target.defaultName()
			}
		}
	}
	return ""
}

// unalias returns a use under the name that its declaration has.
func (m modules) unalias(u use) use {
	if u.form == bare {
		if name := m.declaredName(u.file, u.name); name != "" && name != u.name {
			u.name, u.alias = name, u.name
		}
	}
	return u
}

// readAliasUses collects the uses of wanted names that a file has under other names.
func (s *scan) readAliasUses(f *file, usesHere map[string]int) {
	for _, local := range slices.Sorted(maps.Keys(f.outline().imported().aliases)) {
		name := s.modules.declaredName(f, local)
		q := s.queries[name]
		if q == nil || name == local || !q.covers(f) {
			continue
		}
		for _, n := range f.linesWith(local) {
			if !s.wantsUse(q, usesHere[name]) {
				break
			}
			s.lines++
			for _, u := range f.uses(n) {
				if u.name == local && u.form == bare && !f.imported().lines[n] {
					u.name, u.alias = name, local
					s.keepUse(q, u, usesHere)
				}
			}
		}
	}
}

// importsByDefault reports whether a masked line of f names the module of a
// wanted default export. An import of that need not have the export's own name.
func (s *scan) importsByDefault(f *file) bool {
	for module := range s.defaultModules {
		for rest, n := f.doc.Text, 1; f.language == javascript; n++ {
			at := strings.Index(rest, module)
			if at < 0 {
				break
			}
			if n += strings.Count(rest[:at], "\n"); f.outline().imported().lines[n] && strings.Contains(f.masked(n), module) {
				return true
			}
			_, rest, _ = strings.Cut(rest[at:], "\n")
		}
	}
	return false
}

// maxDefaultModules bounds the passes that importsByDefault makes over each file.
const maxDefaultModules = 50

// wantDefaultImports has the scan follow default imports of d, if its file exports it so.
func (s *scan) wantDefaultImports(d *declaration) {
	if d.owner != "" || len(s.defaultModules) == maxDefaultModules || d.file.defaultName() != d.name {
		return
	}
	s.defaultModules["/"+d.file.module()] = true
	s.modules.add(d.file) // which may have been deleted
}
