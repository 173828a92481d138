package symbols

import (
	"maps"
	"slices"
	"strings"
)

// Likelihoods that a use refers to a declaration. They rank the evidence, and
// are not measured probabilities.
const (
	certain   = 1.0
	likely    = 0.8
	plausible = 0.6
	near      = 0.5
	possible  = 0.35
	unlikely  = 0.15

	// threshold is the lowest likelihood for which anything is sent.
	threshold = 0.17
)

// A match is a declaration that a use may refer to.
type match struct {
	*declaration
	likelihood float64
}

// resolve returns the candidates that a use may refer to. All of them have the use's name.
//
//  1. fit scores each candidate alone.
//  2. If the best score is at least likely, all worse candidates are dropped.
//  3. Each score is divided by (n+1)/2, where n is the number of symbols that fit at least
//     as well. A lone symbol keeps its score. A name such as String, with many equal
//     candidates and nothing to choose by, falls below the threshold and matches nothing.
func (u use) resolve(candidates []*declaration) (matches []match) {
	origin, best := "", 0.0
	if slices.ContainsFunc(candidates, func(d *declaration) bool { return d.owner != "" }) {
		origin = u.origin()
	}
	for _, d := range candidates {
		if fit := u.fit(d, origin); fit >= threshold {
			matches, best = append(matches, match{d, fit}), max(best, fit)
		}
	}
	if best >= likely {
		matches = slices.DeleteFunc(matches, func(m match) bool { return m.likelihood < best })
	}
	fits := map[symbol]float64{}
	for _, m := range matches {
		fits[m.symbol()] = max(fits[m.symbol()], m.likelihood)
	}
	sorted := slices.Sorted(maps.Values(fits))
	for i, m := range matches {
		worse, _ := slices.BinarySearch(sorted, m.likelihood)
		matches[i].likelihood /= float64(len(sorted)-worse+1) / 2
	}
	return slices.DeleteFunc(matches, func(m match) bool { return m.likelihood < threshold })
}

// fit returns how well a use fits one declaration, regardless of any others. origin is the
// result of u.origin.
func (u use) fit(d *declaration, origin string) float64 {
	switch {
	case !u.canSee(d):
		return 0
	case u.alias != "":
		return u.fitAlias(d)
	case d.owner == "":
		return u.fitTopLevel(d)
	case u.form == bare:
		return u.fitBareMember(d)
	case u.form == key && (d.kind != value || u.file.language == javascript && !u.namesOwner(d)):
		return 0
	}
	fit := u.fitMember(d, origin)
	source, isImported := u.file.importTable().from[d.owner]
	if isImported && u.file.importFit(source, d.file) < near {
		fit *= near // the file imports a different type with the owner's name
	}
	switch l := u.file.language; {
	case u.isCall == (d.kind == function), l == python, l == javascript, u.qualifier == d.owner:
		return fit
	case l == golang: // in Go a method can be used as a value, and a field can be called
		return fit * likely
	}
	return fit * unlikely
}

// canSee applies the rules of visibility that need no more than names and paths.
func (u use) canSee(d *declaration) bool {
	from, to := u.file, d.file
	switch {
	case from.language != to.language, to.isTest && !from.isTest:
		return false
	case d.scope > 0:
		return from == to && slices.Contains(from.ancestry(u.line), d.scope)
	case from.language == golang &&
		(!isCapitalised(d.name) || strings.HasSuffix(to.doc.Path, "_test.go")):
		return from.dir == to.dir
	case from.language == rust && !d.isPublicInRust():
		return strings.HasPrefix(from.dir, to.dir)
	}
	return u.inFileOf(d) ||
		!strings.HasPrefix(d.name, "#") && firstWord(to.code(d.line)) != "private"
}

// isPublicInRust reports whether d is marked "pub", or is public without that, as a macro,
// an enum's variant and a trait's method are.
func (d *declaration) isPublicInRust() bool {
	first, around := firstWord(d.file.code(d.line)), d.file.code(d.file.parent(d.line))
	return first == "pub" || first == "macro_rules" ||
		hasWord(around, "enum") || hasWord(around, "trait") || hasWord(around, "for")
}

// inFileOf reports whether a use is in a declaration's file, in either version.
func (u use) inFileOf(d *declaration) bool { return u.file.doc.Path == d.file.doc.Path }

// namesOwner reports whether a use's file names the type that d is a member of.
func (u use) namesOwner(d *declaration) bool { return len(u.file.linesWith(d.owner)) > 0 }

// fitAlias scores a use of an imported alias. A declaration in the use's own file scores 0,
// since a clash with such a name is the usual reason to rename an import.
func (u use) fitAlias(d *declaration) float64 {
	if d.owner != "" || u.inFileOf(d) {
		return 0
	}
	return u.file.importFit(u.file.importTable().from[u.alias], d.file)
}

// fitTopLevel scores a declaration that is not a member of any type.
func (u use) fitTopLevel(d *declaration) float64 {
	f := u.file
	if u.form == selected || u.form == chained && f.language != golang {
		if source, isImported := f.importTable().from[u.qualifier]; isImported {
			return f.importFit(source, d.file)
		}
		namesModule := f.language != golang && u.qualifier == d.file.module()
		if namesModule || f.language == rust && (u.qualifier == "crate" || u.qualifier == "super") {
			return plausible
		}
		return 0
	}
	switch source, isImported := f.importTable().from[u.name]; {
	case u.form == chained, u.form == key && f.language != golang:
		return 0
	case u.inFileOf(d) && d.scope > 0:
		return certain + unlikely // a local declaration shadows one at the top level
	case u.inFileOf(d):
		return certain
	case isImported && f.language != golang:
		return f.importFit(source, d.file)
	case f.language.sharesDirectory && f.dir == d.file.dir:
		return likely
	case f.language == java && packageOf(f) == packageOf(d.file):
		return plausible
	case f.language == python && f.isTest && d.file.module() == "conftest", // a fixture
		f.language == rust && u.isCall && strings.HasPrefix(d.file.code(d.line), "macro_rules"):
		return plausible
	}
	return u.fitWildcard(d)
}

// packageOf returns a Java file's package line. Tests are in the same package as the code
// that they test, but in another directory.
func packageOf(f *file) string {
	if lines := f.linesWith("package"); len(lines) > 0 {
		return f.code(lines[0])
	}
	return ""
}

// fitWildcard scores a declaration that the use's file could get by a wildcard import.
func (u use) fitWildcard(d *declaration) (best float64) {
	for _, source := range u.file.importTable().wildcards {
		fit := u.file.importFit(source, d.file)
		if fit >= likely || fit >= plausible && u.file.dir == d.file.dir {
			best = max(best, fit*likely)
		}
	}
	return best
}

// fitBareMember scores a member that is used with no "x." before it. Only Java allows that,
// for a class's own members and those that it inherits or imports.
func (u use) fitBareMember(d *declaration) float64 {
	source, isImported := u.file.importTable().from[u.name]
	switch {
	case u.file.language != java, isConstructor(d) && !u.isCall:
		return 0
	case u.inFileOf(d):
		return certain
	case isImported:
		return u.file.importFit(source, d.file)
	case isConstructor(d):
		return u.fitTopLevel(d)
	case u.inherits(d):
		return likely
	}
	return u.fitWildcard(d)
}

// inherits reports whether the line that opens a class around the use names d's owner.
func (u use) inherits(d *declaration) bool {
	for _, n := range u.file.ancestry(u.line) {
		around := u.file.declaration(n)
		if around != nil && around.kind >= class && hasWord(u.file.code(n), d.owner) {
			return true
		}
	}
	return false
}

// fitMember guesses whether the x of "x.name" has the type that declares d. origin is the
// line of code that gives x its value or type. The first switch looks for direct evidence.
// The second falls back on hints: x's spelling, and what else the file mentions.
func (u use) fitMember(d *declaration, origin string) float64 {
	f, x := u.file, u.qualifier
	_, isImported := f.importTable().from[x]
	switch {
	case x == d.owner, f.original(x) == d.owner:
		return certain
	case selfWords.has(x) || x == "super":
		if !u.inherits(d) {
			break
		} else if (u.owner() == d.owner) == (x != "super") {
			return certain
		}
		return likely
	case u.form == key:
		if hasWord(f.code(u.line), d.owner) || hasWord(f.code(f.parent(u.line)), d.owner) {
			return certain
		} else if f.language == javascript || !u.namesOwner(d) {
			return unlikely
		}
	case u.form == selected && isImported && f.language == golang && origin == "":
		return 0
	case u.form == selected && origin == "" && f.language != golang &&
		(isImported || isCapitalised(x)):
		return unlikely // another type or module
	case hasWord(origin, d.owner):
		return certain
	case len(d.owner) > 2 && strings.Contains(origin, d.owner),
		len(x) > 2 && strings.Contains(strings.ToLower(d.owner), strings.ToLower(x)):
		return likely
	}
	switch {
	case u.namesOwner(d) && abbreviates(x, d.owner):
		return (plausible + likely) / 2
	case u.namesOwner(d), abbreviates(x, d.owner):
		return plausible
	case f.dir == d.file.dir:
		return near
	}
	return possible
}

// abbreviates reports whether a variable could be named after a type, as c and
// ctx are after Context.
func abbreviates(variable, typeName string) bool {
	rest := strings.ToLower(typeName)
	for i, letter := range strings.ToLower(variable) {
		at := strings.IndexRune(rest, letter)
		if at < 0 || i == 0 && at > 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return variable != ""
}

// owner returns the name of the type whose member contains the use, or "".
func (u use) owner() string {
	for _, n := range u.file.ancestry(u.line) {
		if d := u.file.declaration(n); d != nil && d.owner != "" {
			return d.owner
		}
	}
	return ""
}
