package format

// codeQuality returns a GitLab Code Quality report. Every field is required.
func codeQuality(results []Result) string {
	issues := []object{}
	for _, a := range alertsOf(plainText, results...) {
		issues = append(issues, object{
			"description": a.message,
			"check_name":  a.rule().id(),
			"fingerprint": a.fingerprint,
			"severity":    a.rule().severity,
			"location":    object{"path": a.path, "lines": object{"begin": max(a.line, 1)}},
		})
	}
	return JSONLine(issues)
}
