package secrets

import (
	"path"
	"strings"
)

// urlSpans returns the passwords in scheme://user:password@host, and in
// user:password@tcp(host), which Go's MySQL driver takes.
func urlSpans(line string) (spans []span) {
	if !strings.Contains(line, "@") {
		return nil
	}
	isURLByte := func(c byte) bool { return c > ' ' && !isQuote(c) }
	for start := 0; start < len(line); start++ {
		end := skip(line, start, isURLByte)
		at, isQuoted := start, isQuote(byteAt(line, start-1))
		for part := range strings.SplitSeq(line[start:end], "://") {
			if at > start || strings.Contains(part, "@tcp(") {
				found, ok := userPassword(part)
				if ok && (isQuoted || !hasOperator(part[:found.end])) {
					spans = append(spans, span{at + found.start, at + found.end})
				}
			}
			at += len(part) + len("://")
		}
		start = end
	}
	return spans
}

// hasOperator reports whether a shell would find a second command in unquoted text.
func hasOperator(text string) bool { return strings.ContainsAny(text, ";|&") }

// userPassword finds the password in what follows a URL's scheme. People leave
// "@" and "/" unescaped in both the user and the password.
func userPassword(url string) (_ span, ok bool) {
	user, rest, _ := strings.Cut(url, ":")
	end := strings.IndexByte(rest, '@')
	if end < 0 || strings.ContainsAny(user, "/?") {
		return span{}, false
	}
	host := rest[end:skip(rest, end, func(c byte) bool { return !isOneOf(c, "/?;|&,") })]
	end += strings.LastIndexByte(host, '@')
	password := rest[:end]
	afterPort := skip(password, 0, isDigit)
	isPort := afterPort > 0 && isOneOf(byteAt(password, afterPort), "/?,;")
	isImageTag := prefixOf(rest[end:], "@sha256:", "@sha512:") != ""
	if isPort || isImageTag || secretLength(password, certain) == 0 && !isWeakPassword(password) {
		return span{}, false
	}
	if at := codeStart(password); at >= 0 {
		end = at
	}
	return span{len(user) + 1, len(user) + 1 + end}, true
}

// isWeakPassword reports whether a password is a plain word or name. Elsewhere such a word
// might be a variable, but between "user:" and "@" it can only be the password.
func isWeakPassword(password string) bool {
	return len(password) >= 2 && all(password, isNameByte) && !isPlaceholder(password)
}

// passwordFlag returns the one-letter flag with which a program, or a
// subcommand, takes a password. The same letters mean other things elsewhere.
func passwordFlag(program string) string {
	switch program {
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "mongo", "mongosh", "mongodump",
		"mongorestore", "sshpass", "login", "7z":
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

// commandSpans returns the passwords in a command line: after a passwordFlag, in
// `-u user:password`, and in text that is echoed to a program that reads a password.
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
				password := line[value.start:value.end]
				if has(password, isLetter) && password != user {
					spans = appendArgument(spans, line, value)
				}
			}
		case flag != "" && strings.HasPrefix(word, flag):
			// After `mysql -p` and a space comes the database, not the password.
			if word != flag || prefixOf(command, "mysql", "mariadb") == "" {
				value := readArgument(line, skip(line, start+len(flag), isSpace))
				spans = appendArgument(spans, line, value)
			}
			flag = ""
		}
	}
	return spans
}

// pipedPassword returns echo's argument, if the next command reads a password.
func pipedPassword(line string, at int) span {
	value := readArgument(line, at)
	after := line[value.end:min(value.end+maxNearbyText, len(line))]
	next, isPiped := strings.CutPrefix(strings.TrimLeft(after, `"' `), "|")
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

// appendArgument adds a command's argument to spans, as far as it is a secret.
func appendArgument(spans []span, line string, value span) []span {
	if length := secretLength(line[value.start:value.end], certain); length > 0 {
		return append(spans, span{value.start, value.start + length})
	}
	return spans
}
