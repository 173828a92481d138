package symbols

import (
	"context"
	"strings"
)

// Limits on what one scan keeps. Files come nearest first, so the furthest lose.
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
	// The name is sought everywhere, or else only in the files of some homes.
	everywhere bool
	homes      map[string]bool
	wantsUses  bool

	declarations []*declaration
	uses         []use
}

// A scan is the queries for one pass over some files, by name.
type scan struct {
	files   []*file
	queries map[string]*query
	// modules are the files of the pass. defaultModules has, as "/name", those
	// whose default export is wanted.
	modules        modules
	defaultModules map[string]bool
	// uses and lines count towards the limits.
	uses, lines int
}

func newScan(files []*file) *scan {
	s := &scan{files: files, queries: map[string]*query{}, modules: modules{}, defaultModules: map[string]bool{}}
	for _, f := range files {
		s.modules.add(f)
	}
	return s
}

// covers reports whether the name is sought in a file.
func (q *query) covers(f *file) bool { return q.everywhere || q.homes[f.home()] }

// want adds a name to be sought in a home, or everywhere.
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
	// Most words are ruled out by their first byte and length, which is quicker than the map.
	var lengths [256]uint64
	for name := range s.queries {
		lengths[name[0]] |= 1 << (len(name) % 64)
	}
	for _, f := range s.files {
		if ctx.Err() != nil || len(s.queries) == 0 || s.lines > maxLinesInAll {
			return
		}
		n, usesHere, limit := 0, map[string]int{}, s.lines+maxLinesInFile
		for line := range strings.Lines(f.doc.Text) {
			if n++; s.lines == limit {
				break
			}
			for i, word := range words(line) {
				if lengths[word[0]]&(1<<(len(word)%64)) != 0 && s.mayWant(f, word, line[:i], usesHere) {
					s.read(f.outline(), n, usesHere)
					break
				}
			}
		}
		// An import that renames a wanted name is itself a use of it.
		if len(usesHere) > 0 && f.language != golang && f.language != java || s.importsByDefault(f) {
			s.readAliasUses(f, usesHere)
		}
	}
}

// mayWant is asked about a word twice: in the unmasked line, to save masking
// it, and in the masked one. The first answer must be yes whenever the second
// is, or else the words inside a secret could decide which lines are read.
func (s *scan) mayWant(f *file, word, before string, usesHere map[string]int) bool {
	q := s.queries[word]
	if q == nil || !q.covers(f) {
		return false
	}
	return s.wantsUse(q, usesHere[word]) || len(q.declarations) < maxDeclarations && mayDeclare(before)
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

// read keeps what is wanted of a masked line.
func (s *scan) read(f *file, n int, usesHere map[string]int) {
	code := f.code(n)
	wanted, wantsUses := map[string]*query{}, false
	for i, word := range words(code) {
		if s.mayWant(f, word, code[:i], usesHere) {
			wanted[word], wantsUses = s.queries[word], wantsUses || s.queries[word].wantsUses
		}
	}
	if len(wanted) == 0 {
		return
	}
	s.lines++
	if d := f.declaration(n); d.isNamed() && wanted[d.name] != nil && len(wanted[d.name].declarations) < maxDeclarations {
		wanted[d.name].declarations = append(wanted[d.name].declarations, d)
	}
	if !wantsUses {
		return
	}
	for _, u := range f.uses(n) {
		if q := wanted[u.name]; q != nil {
			s.keepUse(q, u, usesHere)
		}
	}
}

func (s *scan) keepUse(q *query, u use, usesHere map[string]int) {
	if s.wantsUse(q, usesHere[u.name]) {
		q.uses = append(q.uses, u)
		usesHere[u.name]++
		s.uses++
	}
}
