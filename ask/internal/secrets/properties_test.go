package secrets

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func allForms(t testing.TB) (forms []form) {
	for _, table := range []string{"forms.txt", "unseen.txt", "readable.txt", "beside_code.txt"} {
		forms = append(forms, readForms(t, table)...)
	}
	return forms
}

// FuzzMask checks that masking only puts masks in place of parts of lines, and
// that the order in which lines are asked for does not matter.
func FuzzMask(f *testing.F) {
	f.Add("a.yaml", "a\n"+keyBegin+"\n"+noise(64)+"\n\n"+keyEnd+" b\r\nghp_"+noise(30))
	f.Add("a.yaml", keyBegin+noise(40)+keyEnd+keyBegin+"\n\xff\n")
	for _, form := range allForms(f) {
		f.Add(form.path, form.fill(noise(24)))
	}
	f.Fuzz(func(t *testing.T, path, text string) {
		plain, masked := strings.Split(text, "\n"), strings.Split(maskAll(path, text), "\n")
		if len(plain) != len(masked) {
			t.Fatalf("%d lines became %d", len(plain), len(masked))
		}
		file := NewFile(path, plain)
		for i, line := range slices.Backward(masked) {
			if line != plain[i] && !strings.Contains(line, Masked) || line != file.Line(i) {
				t.Errorf("line %d, %q, became %q, and then %q", i+1, plain[i], line, file.Line(i))
			}
		}
	})
}

func TestBlanksAndLineEndsChangeNothing(t *testing.T) {
	for name, retype := range map[string]func(string) string{
		"CRLF":            func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") + "\r" },
		"trailing spaces": func(text string) string { return strings.ReplaceAll(text, "\n", "  \n") + "  " },
		"blank lines":     func(text string) string { return strings.ReplaceAll(text, "\n", "\n\n") },
		"BOM":             func(text string) string { return "\ufeff" + text },
		"tabs":            strings.NewReplacer(" = ", "\t=\t", ": ", ":\t").Replace,
		"no-break spaces": strings.NewReplacer(" = ", "\u00a0=\u00a0", ": ", ":\u00a0").Replace,
	} {
		for _, f := range allForms(t) {
			text := f.fill("hunter2")
			got, want := maskAll(f.path, retype(text)), retype(maskAll(f.path, text))
			if !slices.Equal(strings.Fields(got), strings.Fields(want)) {
				t.Errorf("with %s, got %q, want %q", name, got, want)
			}
		}
	}
}

// BenchmarkLinearTime reports how many times longer a line of 10 MB takes than
// one of 1 MB. Linear time gives 10, and quadratic time 100.
func BenchmarkLinearTime(b *testing.B) {
	for name, piece := range map[string]string{
		"code": "x = f(a, b); ", "one run": noise(64), "names": "password=", "references": "token=$a/",
		"secrets": `password="hunter2" `, "unclosed": `password=\\\\"`, "brackets": "token(", "spaces": " ",
		"arguments": `f(token, "hunter22", `, "commands": `token "hunter22" `,
		"URLs": "a://b:c@", "flags": `mysql -p -u "`, "pipes": "echo -n x | ", "tokens": "eyJ", "runs": noise(32) + " ",
	} {
		b.Run(name, func(b *testing.B) {
			took := func(size int) float64 {
				line, start := "password="+strings.Repeat(piece, size/len(piece)), time.Now()
				NewFile("a.sh", []string{line}).Line(0)
				return time.Since(start).Seconds()
			}
			small, large := took(1e6), took(1e7)
			b.ReportMetric(large/small, "ratio")
			b.ReportMetric(large, "s/10MB")
		})
	}
}
