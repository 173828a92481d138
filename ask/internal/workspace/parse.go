package workspace

import "strings"

// side is absent if git gives it no mode.
func side(path, mode, blob string) file {
	if mode == "000000" {
		return file{}
	}
	return file{path, mode, blob}
}

// parseRaw reads ":MODE MODE BLOB BLOB STATUS", then a path, or two for a rename.
func parseRaw(out string) (changes []change) {
	for rest := fields(out); len(rest) >= 2; rest = rest[2:] {
		about := strings.Fields(strings.TrimPrefix(rest[0], ":"))
		if len(about) != 5 {
			break
		}
		from := rest[1]
		if strings.ContainsAny(about[4], "RC") && len(rest) > 2 {
			rest = rest[1:]
		}
		c := change{old: side(from, about[0], about[2]), new: side(rest[1], about[1], about[3])}
		if about[4] == "U" {
			c = change{new: file{path: from}, problem: unmerged}
		}
		changes = append(changes, c)
	}
	return changes
}

// parseStatus reads git's porcelain format 2 as changes from HEAD to the disk.
// Untracked files come last, so they are the first to find no room.
func parseStatus(out string) (changes []change) {
	deleted := map[string]int{}
	for rest := fields(out); len(rest) > 0; rest = rest[1:] {
		kind, _, _ := strings.Cut(rest[0], " ")
		count := map[string]int{"?": 2, "1": 9, "2": 10, "u": 11}[kind]
		f := strings.SplitN(rest[0], " ", count)
		if count == 0 || len(f) != count {
			continue
		}
		var c change
		switch path := f[count-1]; {
		case kind == "?":
			c.new = file{path: path, mode: regularMode}
			if i, ok := deleted[path]; ok { // from the index only
				changes[i].new = c.new
				continue
			}
		case kind == "u": // our side of the merge is HEAD's
			c = change{old: side(path, f[4], f[8]), new: side(path, f[6], "")}
		case kind == "2" && len(rest) > 1:
			rest = rest[1:]
			c = change{old: side(rest[0], f[3], f[6]), new: side(path, f[5], "")}
		default:
			c = change{old: side(path, f[3], f[6]), new: side(path, f[5], "")}
		}
		if c.path() == "" {
			continue // added, and deleted again
		} else if c.new.path == "" {
			deleted[c.old.path] = len(changes)
		}
		changes = append(changes, c)
	}
	return changes
}

// parseListed reads "? PATH" for an untracked file, or else some words, a tab
// and the path.
func parseListed(kind, entry string) file {
	if path, untracked := strings.CutPrefix(entry, "? "); untracked {
		return file{path: path, mode: regularMode}
	}
	about, path, _ := strings.Cut(entry, "\t")
	words := strings.Fields(about + " - - -")
	switch {
	case kind == InCommit: // MODE TYPE BLOB
		return file{path, words[0], words[2]}
	case kind == InIndex: // MODE BLOB STAGE
		return file{path, words[0], words[1]}
	case words[0] == "H" || words[0] == "M": // TAG MODE BLOB STAGE
		return file{path: path, mode: words[1]}
	}
	// Git was told not to see this file's edits, which is where people keep a password.
	return file{path, words[1], words[2]}
}

// fields splits output that was asked for with -z.
func fields(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}
