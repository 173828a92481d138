package secrets

import (
	"path"
	"strings"
)

// passwordFlag returns the one-letter flag with which a program, or a
// subcommand, takes a password. The same letters mean other things elsewhere.
func passwordFlag(program string) string {
	switch program {
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "mongo", "mongosh", "mongodump", "mongorestore",
		"sshpass", "login", "7z":
		return "-p"
	case "sqlcmd", "bcp", "zip", "unzip", "mosquitto_pub", "mosquitto_sub":
		return "-P"
	case "ldapsearch", "ldapadd", "ldapmodify":
		return "-w"
	case "redis-cli":
		return "-a"
	}
	return ""
}

// commandSpans returns the passwords after such flags, in `-u user:password`,
// and in what is echoed to a program that reads one.
func commandSpans(line string) (spans []span) {
	if !strings.Contains(line, " -") && !strings.Contains(line, "chpasswd") {
		return nil
	}
	flag, command := "", ""
	for at := skip(line, 0, isSpace); at < len(line); at = skip(line, at, isSpace) {
		start := at
		at = skip(line, at, func(c byte) bool { return c != ' ' })
		word := line[start:at]
		name := path.Base(word[strings.LastIndexAny(word, "\"'`(=")+1:])
		switch {
		case passwordFlag(name) != "":
			flag, command = passwordFlag(name), name
		case name == "echo":
			spans = appendArgument(spans, line, pipedPassword(line, skip(line, at, isSpace)))
		case word == "|" || word == "&&" || strings.HasSuffix(word, ";") && word[0] != '-':
			flag = ""
		case (word == "-u" || word == "--user" || word == "--proxy-user") && at < len(line):
			value := readArgument(line, skip(line, at, isSpace))
			if user, _, ok := strings.Cut(line[value.start:value.end], ":"); ok {
				value.start += len(user) + 1
				if has(line[value.start:value.end], isLetter) && line[value.start:value.end] != user {
					spans = appendArgument(spans, line, value)
				}
			}
		case flag != "" && strings.HasPrefix(word, flag):
			// After `mysql -p` and a space comes the database, not the password.
			if word != flag || prefixOf(command, "mysql", "mariadb") == "" {
				spans = appendArgument(spans, line, readArgument(line, skip(line, start+len(flag), isSpace)))
			}
			flag = ""
		}
	}
	return spans
}

// pipedPassword returns echo's argument, if the next command reads a password.
func pipedPassword(line string, at int) span {
	value := readArgument(line, at)
	next, isPiped := strings.CutPrefix(strings.TrimLeft(line[value.end:min(value.end+maxLead, len(line))], `"' `), "|")
	if end := strings.IndexAny(next, "|;&"); end >= 0 {
		next = next[:end]
	}
	switch user, _, isPair := strings.Cut(line[value.start:value.end], ":"); {
	case isPiped && isPair && strings.Contains(next, "chpasswd"):
		return span{value.start + len(user) + 1, value.end}
	case isPiped && strings.Contains(next, " --password-stdin"):
		return value
	}
	return span{}
}

// readArgument returns one argument of a command, without its quotes.
func readArgument(line string, at int) span {
	if quoteAt(line, at) != "" && line[at] != '`' {
		content, _ := readQuoted(line, at)
		return content
	}
	end := bareEnd(line, at, shellStops)
	if byteAt(line, end) == '(' {
		return span{}
	}
	return span{at, end}
}

func appendArgument(spans []span, line string, value span) []span {
	if length := secretLength(line[value.start:value.end], certain); length > 0 {
		return append(spans, span{value.start, value.start + length})
	}
	return spans
}
