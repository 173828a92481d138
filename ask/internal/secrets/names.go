package secrets

import (
	"path"
	"slices"
	"strings"
)

// These lists hold names in lower case. A star stands for any start or end.
var (
	credentialDirs = strings.Fields(`.ssh .gnupg .kube .grok .secrets .config/gcloud .config/gh
		.config/codex-grok-mcp state/codex-grok-mcp .docker/config.json
		.aws/config .aws/credentials .aws/sso .aws/cli`)
	credentialNames = strings.Fields(`
		.env* *.env *.env.local *env.production *env.prod *env.development *env.staging env.local
		.dev.vars .flaskenv
		*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab *.ovpn *.gpg
		id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .npmrc .pypirc .pgpass .my.cnf
		.htpasswd .git-credentials .dockercfg .s3cfg .boto .vault-token kubeconfig *.kubeconfig
		*.tfstate terraform.tfvars terraform.tfvars.json *.secret *.secrets *.token
		accesstokens.json msal_token_cache* service_principal_entries*`)

	// A data file is a credential if its name, up to the first dot, is one of
	// dataStems, or if it lies in one of dataDirs.
	dataStems = strings.Fields(`credential credentials *-credentials *_credentials secret secrets
		*-secrets *_secrets client_secret* *password *passwd *api_key *api-key *apikey`)
	dataDirs    = strings.Fields(`secrets credentials`)
	dataEndings = append(strings.Fields(`.json .yml .yaml .toml .ini .cfg .conf .txt .csv .xml
		.properties .tfvars`), "")
	// jsonStems are credentials only as JSON. In YAML they are manifests.
	jsonStems = strings.Fields(`auth token bridge gateway service-account* service_account* serviceaccount*`)

	// A name that only looks like data is none if it lies under one of codeDirs,
	// starts with one of scriptVerbs, or is one of projectFiles.
	codeDirs = strings.Fields(`locale locales i18n l10n lang translations templates workflows
		bin sbin libexec`)
	scriptVerbs  = strings.Fields(`reset rotate change set get gen generate check update create sync scan detect external sealed`)
	projectFiles = strings.Fields(`dockerfile* containerfile makefile justfile readme* license* owners codeowners build
		.gitignore .gitkeep .gitattributes package.json tsconfig* cargo.toml pyproject.toml pom.xml
		cmakelists.txt requirements.txt kustomization.* chart.yaml`)

	// Source code is masked and read, whatever the rest of its name says.
	sourceEndings = strings.Fields(`.go .py .rb .rs .js .mjs .cjs .jsx .ts .mts .cts .tsx .java .kt .scala
		.c .h .cc .cpp .hpp .cs .swift .php .sh .bash .zsh .ps1 .pl .lua .ex .exs .dart .tf .md`)
	templateEndings = strings.Fields(`.example .sample .template .dist .pub`)
	backupEndings   = []string{"~", ".bak", ".backup", ".old", ".orig", ".save", ".swp"}
)

// IsCredential reports whether a path, with slashes, is certainly that of a
// credential. Anything in doubt is for masking and reading.
func IsCredential(file string) bool {
	file = "/" + strings.ToLower(file)
	name := strings.Trim(path.Base(file), "# ")
	for _, ending := range backupEndings {
		name = strings.TrimSuffix(name, ending)
	}
	isUnder := func(dir string) bool { return strings.Contains(file+"/", "/"+dir+"/") }
	switch ending := path.Ext(name); {
	case isUnder(".git"):
		return true
	case slices.Contains(sourceEndings, ending):
		return false
	case slices.ContainsFunc(credentialDirs, isUnder):
		return true
	case slices.Contains(templateEndings, ending):
		return false
	case matches(name, credentialNames), name != "" && name[0] == '.' && strings.HasSuffix(name, "_history"):
		return true
	}
	verb, _, _ := strings.Cut(strings.ReplaceAll(name, "_", "-"), "-")
	if slices.ContainsFunc(codeDirs, isUnder) || slices.Contains(scriptVerbs, verb) || matches(name, projectFiles) {
		return false
	}
	return isCredentialData(path.Base(path.Dir(file)), strings.TrimPrefix(name, "."))
}

func isCredentialData(dir, name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	ending := path.Ext(name)
	if ending == ".json" && matches(stem, jsonStems) && !strings.Contains(name, ".schema.") {
		return true
	}
	return slices.Contains(dataEndings, ending) && (matches(stem, dataStems) || slices.Contains(dataDirs, dir))
}

func matches(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		if end, ok := strings.CutPrefix(pattern, "*"); ok {
			return strings.HasSuffix(name, end)
		} else if start, ok := strings.CutSuffix(pattern, "*"); ok {
			return strings.HasPrefix(name, start)
		}
		return name == pattern
	})
}
