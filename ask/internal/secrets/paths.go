package secrets

import (
	"path"
	"slices"
	"strings"
)

// These lists are in lower case. A leading or trailing star matches any text.
var (
	// Everything under credentialDirs is a credential. Under toolDirs, where
	// projects also keep deployment scripts, source code is not.
	credentialDirs = []string{
		".git", ".ssh", ".gnupg", ".grok", ".secrets", ".config/gcloud", ".config/gh",
		".config/codex-grok-mcp", "state/codex-grok-mcp", ".docker/config.json",
	}
	toolDirs = []string{".aws", ".kube"}

	credentialNames = []string{
		"*.env", "*.env.local", "*env.production", "*env.prod", "*env.development", "*env.staging",
		"env.local", ".envrc*", ".dev.vars", ".flaskenv", "*.pem", "*.key", "*.p8", "*.p12",
		"*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx", "*.keytab", "*.ovpn", "*.gpg",
		"id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", ".netrc", "_netrc", ".npmrc", ".pypirc",
		".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".dockercfg", ".s3cfg", ".boto",
		".vault-token", "kubeconfig", "*.kubeconfig", "*.tfstate", "terraform.tfstate.*",
		"terraform.tfvars*", "*.auto.tfvars", "*.auto.tfvars.json", "*.secret", "*.secrets",
		"*.token", "accesstokens.json", "msal_token_cache*", "service_principal_entries*",
	}

	// A data file is a credential if its name without the ending is one of
	// dataStems, or if it lies in one of dataDirs.
	dataStems = []string{
		"credential", "credentials", "credentials.*", "*-credentials", "*_credentials", "secret",
		"secrets", "secret.*", "secrets.*", "secrets-*", "*-secret", "*-secrets", "*_secrets",
		"*.secrets", "client_secret*",
	}
	dataDirs    = []string{"secrets", "credentials"}
	dataEndings = []string{
		"", ".json", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".txt", ".csv", ".xml",
		".properties", ".tfvars",
	}
	// jsonStems are credentials only as JSON. In YAML they are manifests.
	jsonStems = []string{
		"auth", "token", "bridge", "gateway", "service-account*", "service_account*",
		"serviceaccount*", "*api_key", "*api-key", "*apikey",
	}
	// textStems are credentials only with no ending or as .txt, where the file is the secret.
	textStems = []string{"*password", "*passwd", "*api_key", "*api-key", "*apikey"}

	// The lists below are exceptions. A name such as "secrets" also belongs to translations,
	// to YAML that is a program, to scripts, and to the files that build any package.
	localeDirs = []string{
		"locale", "locales", "_locales", "i18n", "l10n", "translations", "messages",
	}
	yamlCodeDirs = []string{"templates", "workflows", "actions", "tasks"}
	scriptDirs   = []string{"bin", "sbin", "libexec", "scripts", "pam.d"}
	scriptVerbs  = []string{
		"reset", "rotate", "change", "set", "get", "gen", "generate", "check", "update", "create",
		"sync", "scan", "detect", "inject", "hash", "external", "sealed",
	}
	projectFiles = []string{
		"dockerfile*", "containerfile", "makefile", "rakefile", "justfile", "readme*", "license*",
		"owners", "codeowners", "build", ".gitignore", ".gitkeep", ".gitattributes",
		"package.json", "tsconfig*", "cargo.toml", "pyproject.toml", "pom.xml", "cmakelists.txt",
		"requirements.txt", "kustomization.*", "chart.yaml", "task-definition*", "*.schema.json",
	}

	sourceEndings = []string{
		".go", ".py", ".rb", ".rs", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx",
		".java", ".kt", ".scala", ".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".swift", ".php",
		".sh", ".bash", ".zsh", ".ps1", ".pl", ".lua", ".ex", ".exs", ".dart", ".tf", ".md",
	}
	templateEndings = []string{".example", ".sample", ".template", ".dist", ".pub"}
	backupEndings   = []string{"~", ".bak", ".backup", ".old", ".orig", ".save", ".swp"}
)

// IsSource reports whether a path has the ending of source code.
func IsSource(file string) bool {
	return slices.Contains(sourceEndings, strings.ToLower(path.Ext(file)))
}

// IsCredential reports whether a slash-separated path is certainly that of a credential.
// It is false for a doubtful path, because that file can be masked and still reviewed.
func IsCredential(file string) bool {
	file = "/" + strings.ToLower(file)
	name := strings.Trim(path.Base(file), "# ")
	for _, ending := range backupEndings {
		name = strings.TrimSuffix(name, ending)
	}
	switch {
	case isUnder(file, credentialDirs):
		return true
	case slices.Contains(templateEndings, path.Ext(name)), matches(name, projectFiles):
		return false
	case isDotEnv(name):
		return true
	case IsSource(name):
		return false
	}
	isHistory := strings.HasPrefix(name, ".") && strings.HasSuffix(name, "_history")
	return isHistory || isUnder(file, toolDirs) || matches(name, credentialNames) ||
		isCredentialData(file, strings.TrimPrefix(name, "."))
}

// isDotEnv reports whether a name is that of a .env file. It accepts .env.local.php and
// ".env copy", but not .envoy.yaml, nor the types and documents that describe the variables.
func isDotEnv(name string) bool {
	rest, ok := strings.CutPrefix(name, ".env")
	startsWord := rest != "" && 'a' <= rest[0] && rest[0] <= 'z'
	return ok && !startsWord && !matches(rest, []string{"*.ts", "*.mts", "*.md", "*.schema"})
}

// isCredentialData reports whether file is a data file, such as secrets.json, whose name
// or directory says that it holds credentials. name is its base name, cleaned.
func isCredentialData(file, name string) bool {
	ending := path.Ext(name)
	stem := strings.TrimSuffix(name, ending)
	verb, _, _ := strings.Cut(strings.ReplaceAll(stem, "_", "-"), "-")
	isText := ending == "" || ending == ".txt"
	switch {
	case !slices.Contains(dataEndings, ending), isUnder(file, localeDirs):
		return false
	case isYAML(name) && isUnder(file, yamlCodeDirs), ending == "" && isUnder(file, scriptDirs):
		return false
	case (isYAML(name) || ending == "") && slices.Contains(scriptVerbs, verb):
		return false
	}
	return matches(stem, dataStems) || slices.Contains(dataDirs, path.Base(path.Dir(file))) ||
		ending == ".json" && matches(stem, jsonStems) || isText && matches(stem, textStems)
}

func isUnder(file string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return strings.Contains(file+"/", "/"+dir+"/")
	})
}

// matches reports whether a name fits any of patterns, which may start or end with a star.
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
