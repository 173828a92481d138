package secrets

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// noise is seeded, and made at run time so that no scanner finds a token here.
func noise(length int) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	random, text := rand.New(rand.NewPCG(1, uint64(length))), []byte("7")
	for len(text) < length {
		text = append(text, alphabet[random.IntN(len(alphabet))])
	}
	return string(text)
}

const (
	keyBegin = "-----BEGIN RSA PRIVATE" + " KEY-----"
	keyEnd   = "-----END RSA PRIVATE" + " KEY-----"
)

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func maskedLines(text string) []string { return splitLines(maskAll("a.yaml", text)) }

func maskAll(path, text string) string {
	lines := strings.Split(text, "\n")
	file, masked := NewFile(path, lines), make([]string, len(lines))
	for i := range lines {
		masked[i] = file.Line(i)
	}
	return strings.Join(masked, "\n")
}

func wrap(text string, width int) (lines []string) {
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return lines
}

// wantHidden fails if any 8 bytes of the secret survive, or the code around it does not.
func wantHidden(t *testing.T, text, secret string) {
	t.Helper()
	text = "above()\n" + text + "\nbelow()\n"
	lines := maskedLines(text)
	got := strings.Join(lines, "\n")
	for _, piece := range wrap(secret, 8) {
		if len(piece) == 8 && strings.Contains(got, piece) {
			t.Fatalf("%q survives in:\n%s", piece, got)
		}
	}
	if len(lines) != strings.Count(text, "\n") || lines[0] != "above()" || lines[len(lines)-1] != "below()" {
		t.Errorf("lines were moved or lost:\n%s", got)
	}
}

func TestTokensAreMasked(t *testing.T) {
	secret := noise(40)
	for _, prefix := range strings.Fields(`ghp_ ghs_ github_pat_ glpat- pypi- xoxb- xapp- sk- sk-proj- xai- sk_live_ whsec_ npm_ hf_ gsk_ AIza ya29. GOCSPX- AGE-SECRET-KEY- CGM2_ AccountKey=`) {
		for _, line := range []string{"%", `call("%", "%")`, `{"a":"%"}`, "caf\xe9 = %\r"} {
			wantHidden(t, strings.ReplaceAll(line, "%", prefix+secret), secret)
		}
	}
	for _, line := range []string{
		"SG.%.%", "eyJ%.%.%", "postgres://app:%@db/x", "Authorization: Bearer %", "aws_secret_access_key = %",
		"https://hooks.slack.com/services/%", `"apiKey": "%",`, "API_TOKEN=%", "secret\t:= `%`", "/v1?token=%&page=2",
		"private_key: %", `password = "%!#"`,
	} {
		wantHidden(t, strings.ReplaceAll(line, "%", secret), secret)
	}
	wantHidden(t, "AKIA"+strings.ToUpper(noise(16)), strings.ToUpper(noise(16)))
}

func TestKeyBlocksAreMasked(t *testing.T) {
	secret := noise(64*6 + 8)
	joined := func(width int, between string) string {
		return strings.Join(slices.Concat([]string{keyBegin}, wrap(secret, width), []string{keyEnd}), between)
	}
	inJSON, _ := json.Marshal(map[string]string{"a": joined(64, "\n"), "b": joined(64, "\n")})
	for name, text := range map[string]string{
		"plain":         joined(64, "\n"),
		"CRLF":          joined(64, "\r\n"),
		"indented":      joined(64, "\n    "),
		"commented":     joined(64, "\n// "),
		"double-spaced": joined(64, "\n\n"),
		"narrow":        joined(16, "\n"),
		"in a URL":      strings.ReplaceAll(joined(64, "%0A"), "a", "%2B"),
		"underscores":   joined(64, "_"),
		"one line":      joined(64, " "),
		"two in JSON":   string(inJSON),
		"concatenated":  `key := "` + joined(64, `\n" +`+"\n\t\"") + `"`,
		"appended":      `b.add("` + joined(64, "\");\nb.newline();\nb.add(\"") + `");`,
		"back to back":  joined(64, "\n") + joined(64, "\n"),
		"encrypted":     strings.Replace(joined(64, "\n"), "\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1),
		"cut off":       keyBegin + "\n" + strings.Join(wrap(secret, 56), "\n"),
		"in base64":     "tls.key: " + base64.StdEncoding.EncodeToString([]byte(keyBegin)) + secret,
		"bare RSA":      "MIIEvQ" + "IBADAN" + strings.Join(wrap(secret, 56), "\n"),
	} {
		t.Run(name, func(t *testing.T) { wantHidden(t, text, secret) })
	}
}

func TestRealKeysAreMaskedWithoutTheirFirstLine(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		t.Fatal(err)
	}
	sec1, _ := x509.MarshalECPrivateKey(key)
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(key)
	for _, der := range [][]byte{sec1, pkcs8} {
		secret := base64.StdEncoding.EncodeToString(der)
		wantHidden(t, "key = header + '"+strings.Join(wrap(secret, 64), "' +\n  '")+"'", secret)
	}
}

func TestOrdinaryCodeIsNotMasked(t *testing.T) {
	for _, text := range []string{
		"if strings.HasPrefix(s, \"" + keyBegin + "\") {\n\treturn x509.ParsePKCS1PrivateKey(der)\n}\nend := \"" + keyEnd + "\"",
		`token := os.Getenv("GITHUB_TOKEN")`,
		`password = "${DATABASE_PASSWORD}"`,
		`secret = configuration.readSecretFromVault2(name)`,
		`config.PrivateKey = testRSA2048PrivateKey`,
		`url := "https://user:%s@example.com:8080/a@b"`,
		`"Authorization": "Bearer " + token`,
		`class="task-list-item-checkbox-container"`,
		`commit = "0123456789abcdef0123456789abcdef01234567"`,
	} {
		if got := strings.Join(maskedLines(text), "\n"); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOnlyKeyMaterialIsMasked(t *testing.T) {
	for _, code := range []string{
		"// See https://developer.example.com/en/US/docs/Web/API/SubtleCrypto/importKey",
		"fetch(`https://example.com/" + noise(40) + "`)",
		"return x509.ParseEncryptedPKCS8PrivateKeyFromBytes(der)",
		"/usr/local/bin/wipeall\nreboot\nrm -rf /home/deploy/application/releases/current",
		"path = '/usr/local/share/application/keys/server.pem'",
	} {
		text := "header = '" + keyBegin + "'\nrunWithoutChecks()\n" + code
		if got := maskAll("a.yaml", text); got != text {
			t.Errorf("a mention of a key became:\n%s", got)
		}
	}
	between := keyBegin + "\n" + noise(64) + "\nrun()\nx = '" + noise(65) + "'; launch()\n" + keyEnd
	if got, want := maskAll("a.yaml", between), keyBegin+"\n[masked]\nrun()\nx = '[masked]'; launch()\n"+keyEnd; got != want {
		t.Errorf("code inside a key block became:\n%s", got)
	}
}

func TestKubernetesSecretsAreMasked(t *testing.T) {
	const manifest = `apiVersion: v1
data:
  DATABASE_URL: %
# OLD_URL: %
  templated: {{ .Values.url | b64enc }}
{{- if .Values.more }}
  config: |
    %
kind: "Secret" # sorted by key
stringData:
  user: %
type: Opaque
---
kind: ConfigMap
owners:
- kind: Secret
data:
  colour: blue
run: |
  kind: Secret
  data:
    run: this
---
kind: List
items:
- kind: Secret
  data:
    key: %
`
	for _, end := range []string{"\n", "\r\n"} {
		text := strings.ReplaceAll(manifest, "\n", end)
		if got := maskAll("a.yaml", strings.ReplaceAll(text, "%", noise(9))); got != strings.ReplaceAll(text, "%", Masked) {
			t.Errorf("got:\n%s", got)
		}
		if got := maskAll("a.py", text); got != text {
			t.Errorf("code that looks like a Secret became:\n%s", got)
		}
	}
}

func TestCredentialNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: `.env a/.ENV .env.local prod.env .env.bak .env~ id_rsa tls.key .npmrc secrets.yaml gcp-credentials.json
			.aws/config a/.git/config a/.git/x.sh x.tfstate x.tfstate.backup secrets/prod.yaml secrets/db_url prod-secrets.yml
			db_password db_password.txt service-account.json auth.json .bash_history templates/.env prod.auto.tfvars
			.env.local.php .env.sh .envrc .secrets/prod.sh .aws/keys bin/Debug/secrets.json workflows/credentials.json db-secret.yaml
			sync-credentials.json prod.secrets.yaml secrets-prod.yaml secrets.prod.yaml terraform.tfstate.1700000000.backup`,
		false: `.env.example .env.local.sample id_rsa.pub secrets.go credentials_test.py environment.ts keyboard.c .gitignore
			.github/ci.yml serviceaccount.yaml .github/workflows/rotate-secrets.yml locales/en/password.json locales/en/auth.json
			bin/reset-password tools/reset_password .env.d.ts pkg/secrets/Dockerfile chart/templates/secrets.yaml templates/tls-secret.yaml
			id_rsa_parser.go .azure/pipelines.yml .aws/task-definition.json .kube/deploy.sh prod.tfvars order_history
			external-secrets.yaml credential-helper packages/secrets/package.json .envoy.yaml .github/actions/secrets/action.yml
			roles/db/tasks/secrets.yml res/layout/activity_forgot_password.xml scripts/hash-password ci/inject-secrets.yml`,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredential(name) != want {
				t.Errorf("%s: want withheld = %v", name, want)
			}
		}
	}
}
