package symbols

import (
	"context"
	"strings"
)

// Limits on what one scan keeps. Files are read nearest first, so a limit drops the furthest.
const (
	maxDeclarations = 100 // of one name
	maxUses         = 600 // of one name
	maxUsesInFile   = 40
	maxUsesInAll    = 30_000

	// These bound how many lines with a wanted name are read.
	maxLinesInFile, maxLinesInAll = 10_000, 200_000
)

// A query says what is wanted of one name, and collects it.
type query struct {
	// The name is searched for everywhere, or only in the files with one of these homes.
	everywhere bool
	homes      map[string]bool
	wantsUses  bool

	declarations []*declaration
	uses         []use
}

// A scan collects the declarations and uses of many names in one pass over some files.
//
// Call want for each name, then run, and then read the queries. run splits each unmasked
// line into words, which is quick. Only a line with a wanted word is masked and parsed, and
// only what the masked line shows is kept or counted towards a limit.
type scan struct {
	files   []*file
	queries map[string]*query // by name
	// modules indexes files. defaultModules has "/name" for each module whose default export
	// is wanted.
	modules        modules
	defaultModules map[string]bool
	// uses and lines count towards the limits.
	uses, lines int
}

func newScan(files []*file) *scan {
	s := &scan{
		files:          files,
		queries:        map[string]*query{},
		modules:        modules{},
		defaultModules: map[string]bool{},
	}
	for _, f := range files {
		s.modules.add(f)
	}
	return s
}

// covers reports whether the name is sought in a file.
func (q *query) covers(f *file) bool { return q.everywhere || q.homes[f.home()] }

// want adds a name to be searched for in a home (see file.home), or everywhere.
func (s *scan) want(name, home string, everywhere bool) *query {
	q := s.queries[name]
	if q == nil {
		q = &query{homes: map[string]bool{}}
		s.queries[name] = q
	}
	q.homes[home], q.everywhere = true, q.everywhere || everywhere
	return q
}

func (s *scan) run(ctx context.Context) {
	// Most words are ruled out by their first byte and length, which is quicker than a lookup.
	var lengths [256]uint64
	for name := range s.queries {
		lengths[name[0]] |= 1 << (len(name) % 64)
	}
	for _, f := range s.files {
		if ctx.Err() != nil || len(s.queries) == 0 || s.lines > maxLinesInAll {
			return
		}
		n, usesInFile, limit := 0, map[string]int{}, s.lines+maxLinesInFile
		for line := range strings.Lines(f.doc.Text) {
			if n++; s.lines == limit {
				break
			}
			for i, word := range words(line) {
				mayBeQueried := lengths[word[0]]&(1<<(len(word)%64)) != 0
				if mayBeQueried && s.mayWant(f, word, line[:i], usesInFile) {
					s.read(f.outline(), n, usesInFile)
					break
				}
			}
		}
		// An import that renames a wanted name is itself a use, so a file with no uses has no
		// such alias. Only a default import need not mention the name.
		mayHaveAliases := len(usesInFile) > 0 && f.language != golang && f.language != java
		if mayHaveAliases || s.importsByDefault(f) {
			s.readAliasUses(f, usesInFile)
		}
	}
}

// mayWant reports whether a word, after the text before, could be a wanted use or
// declaration. It is called first for the unmasked line, to avoid masking it needlessly, and
// then for the masked line. The first result must be true whenever the second is. Otherwise
// the words inside a secret could decide which lines are read.
func (s *scan) mayWant(f *file, word, before string, usesInFile map[string]int) bool {
	q := s.queries[word]
	if q == nil || !q.covers(f) {
		return false
	}
	return s.wantsUse(q, usesInFile[word]) ||
		len(q.declarations) < maxDeclarations && mayDeclare(before)
}

// mayDeclare reports whether a name that is being declared can follow some text.
func mayDeclare(before string) bool {
	if holder, isSelected := strings.CutSuffix(before, "."); isSelected {
		holder = lastWord(holder)
		return selfWords.has(holder) || holder == "prototype" || holder == "exports"
	}
	before = strings.TrimRight(before, " \t")
	last := before[max(len(before)-1, 0):]
	return last == "" || last != maskByte && isWordByte(last[0]) || startsWithAny(last, ")]>*!/")
}

func (s *scan) wantsUse(q *query, inFile int) bool {
	return q.wantsUses && len(q.uses) < maxUses && inFile < maxUsesInFile && s.uses < maxUsesInAll
}

// read masks line n, and collects its wanted declaration and uses.
func (s *scan) read(f *file, n int, usesInFile map[string]int) {
	code := f.code(n)
	wanted, wantsUses := map[string]*query{}, false
	for i, word := range words(code) {
		if s.mayWant(f, word, code[:i], usesInFile) {
			wanted[word], wantsUses = s.queries[word], wantsUses || s.queries[word].wantsUses
		}
	}
	if len(wanted) == 0 {
		return
	}
	s.lines++
	if d := f.declaration(n); d.isNamed() {
		if q := wanted[d.name]; q != nil && len(q.declarations) < maxDeclarations {
			q.declarations = append(q.declarations, d)
		}
	}
	if !wantsUses {
		return
	}
	for _, u := range f.uses(n) {
		if q := wanted[u.name]; q != nil {
			s.keepUse(q, u, usesInFile)
		}
	}
}

func (s *scan) keepUse(q *query, u use, usesInFile map[string]int) {
	if s.wantsUse(q, usesInFile[u.name]) {
		q.uses = append(q.uses, u)
		usesInFile[u.name]++
		s.uses++
	}
}
