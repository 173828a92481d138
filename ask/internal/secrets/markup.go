package secrets

// These steps of a walk serve formats in which a name and its value are two
// fields: <add key="ApiKey" value="K"/>, or {"name": "API_KEY", "value": "K"}.

// isLabel tells `value: K` from the type in `password: string`.
func (w *walk) isLabel(end int) bool {
	next := byteAt(w.text, skip(w.text, end, isSpace))
	return isOneOf(next, ":=") && (w.depth > 0 || w.operator != "=" && (w.wrapped || w.operator != ":")) ||
		w.wrapped && isQuote(next)
}

// passMarkup passes the tags between an XML name and its value.
func (w *walk) passMarkup() bool {
	rest := w.text[w.at:]
	if token := prefixOf(rest, "<![CDATA[", "<value>", "<string>", "<Value>"); token != "" {
		w.operator, w.labelled = ">", true
		return w.pass(token)
	}
	if token := prefixOf(rest, "</key>", "</name>", "</Name>"); token != "" {
		return w.pass(token)
	}
	before := byteAt(w.text, w.nameStart-1)
	if rest[0] == '>' && w.previous == w.name && (before == '<' || before == ':' || w.quotedName) {
		w.operator = ">"
		return w.pass(">")
	}
	return false
}

// passAttribute passes an attribute, or its namespace, that follows a quoted
// name in a tag. The attribute's own name ends at a position.
func (w *walk) passAttribute(end int) bool {
	if !w.quotedName || w.operator != "" || w.depth > 0 {
		return false
	}
	if byteAt(w.text, end) == ':' && isLetter(byteAt(w.text, end+1)) {
		w.at = end + 1
		return true
	}
	if byteAt(w.text, end) != '=' || byteAt(w.text, end+1) != '"' {
		return false
	}
	_, w.at = readQuoted(w.text[:min(end+maxNested, len(w.text))], end+1)
	w.at = max(w.at, end+1)
	return true
}

// passQuotedLabel passes the "value" of {"name": "API_KEY", "value": K}.
func (w *walk) passQuotedLabel() {
	start := skip(w.text, w.at, isSpace)
	end := skip(w.text, min(start+1, len(w.text)), isLetter)
	if isQuote(byteAt(w.text, start)) && isQuote(byteAt(w.text, end)) && labels.has(w.text[start+1:end]) {
		w.at, w.labelled, w.operator, w.grade = end+1, true, "", w.nameGrade
	}
}
