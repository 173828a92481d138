package secrets

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

var valueSeed = flag.Uint64("seed", 1, "of the values that TestCredentialFormsAreMasked makes up")

// A form is a row of a table in testdata: a file's name, then its text. In the
// text, ⏎ is a line end, ‹K› is any secret, ‹P› is one that may also have the
// punctuation that needs quoting, and ‹T› is a key that a service generated.
type form struct{ path, text string }

func readForms(t testing.TB, name string) (forms []form) {
	t.Helper()
	table, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range splitLines(string(table)) {
		if path, text, ok := strings.Cut(row, " "); ok && path != "#" {
			forms = append(forms, form{path, strings.ReplaceAll(strings.TrimLeft(text, " "), "⏎", "\n")})
		}
	}
	return forms
}

const base62 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

func pick(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// values makes up one secret of each kind that the form can hold.
func (f form) values(random *rand.Rand) []string {
	hex := func(length int) string { return pick(random, "0123456789abcdef", length) }
	word := func() string {
		return []string{"hunter", "dragon", "monkey", "falcon", "winter", "tigger"}[random.IntN(6)]
	}
	values := []string{
		pick(random, base62, 32),
		pick(random, base62, 11) + "7",
		pick(random, base62+"+/", 43) + "=",
		hex(32),
		strings.Join([]string{hex(8), hex(4), hex(4), hex(4), hex(12)}, "-"),
	}
	if strings.Contains(f.text, "‹T›") {
		return values
	}
	values = append(values, word()+fmt.Sprint(random.IntN(100)), "S"+word()[1:]+fmt.Sprint(1990+random.IntN(40))+"!")
	if strings.Contains(f.text, "‹P›") {
		values = append(values, pick(random, base62, 2)+pick(random, base62+"!@#$%^&*()-_=+;,.<>?/|~", 21)+"4")
	}
	return values
}

func (f form) fill(value string) string {
	return strings.NewReplacer("‹K›", value, "‹P›", value, "‹T›", value).Replace(f.text)
}

// hides reports whether no four successive bytes of the value survive, beyond
// those that the form itself has.
func (f form) hides(value string) bool {
	masked, frame := maskAll(f.path, f.fill(value)), f.fill(Masked)
	for i := 0; i+4 <= len(value); i++ {
		if piece := value[i : i+4]; strings.Count(masked, piece) > strings.Count(frame, piece) {
			return false
		}
	}
	return true
}

// score counts a form as masked only if every one of its values is.
func score(t *testing.T, table string) (masked, total int) {
	forms, values, hidden := readForms(t, table), 0, 0
	for i, f := range forms {
		var sent []string
		for _, value := range f.values(rand.New(rand.NewPCG(*valueSeed, uint64(i)))) {
			if values++; f.hides(value) {
				hidden++
			} else {
				sent = append(sent, value)
			}
		}
		if sent == nil {
			masked++
		} else {
			t.Logf("%s: %q sends %d, as in %q", f.path, f.text, len(sent), maskAll(f.path, f.fill(sent[0])))
		}
	}
	t.Logf("%s: %d of %d forms masked, and %d of %d values", table, masked, len(forms), hidden, values)
	return masked, len(forms)
}

func TestCredentialFormsAreMasked(t *testing.T) {
	tuned, tunedTotal := score(t, "forms.txt")
	newest, newestTotal := score(t, "unseen.txt")
	if masked, total := tuned+newest, tunedTotal+newestTotal; masked*100 < total*95 {
		t.Errorf("only %d of %d forms are masked", masked, total)
	}
}

func TestNamelessKeysAreMasked(t *testing.T) {
	const total = 10_000
	for name, alphabet := range map[string]string{"base62": base62, "base64": base62 + "+/", "base36": base62[26:]} {
		random, sent := rand.New(rand.NewPCG(*valueSeed, 0)), 0
		for range total {
			if !strings.Contains(maskAll("a.py", `x = "`+pick(random, alphabet, 32)+`"`), Masked) {
				sent++
			}
		}
		t.Logf("%s: %d of %d sent", name, sent, total)
		if sent*100 > total*6 {
			t.Errorf("%s: more than 6%% are sent", name)
		}
	}
}

func TestReadableFormsStayReadable(t *testing.T) {
	for _, f := range readForms(t, "readable.txt") {
		text := f.fill(noise(43))
		if got := maskAll(f.path, text); got != text {
			t.Errorf("%s: %q became %q", f.path, text, got)
		}
	}
}

func TestMasksLeaveTheCodeAroundThem(t *testing.T) {
	for i, f := range readForms(t, "beside_code.txt") {
		for _, value := range f.values(rand.New(rand.NewPCG(2, uint64(i)))) {
			// The value may stay, where it cannot be told from code. Nothing else may go.
			if got := maskAll(f.path, f.fill(value)); got != f.fill(Masked) && got != f.fill(value) {
				t.Errorf("%s: %q became %q", f.path, f.fill(value), got)
			}
		}
		if got := maskAll(f.path, f.fill(noise(32))); got != f.fill(Masked) {
			t.Errorf("%s: %q became %q", f.path, f.text, got)
		}
	}
}
