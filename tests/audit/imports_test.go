package audit

import (
	"flag"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
)

var updatePackages = flag.Bool("update-packages", false, "rewrite the companion's packages.txt")

// documentedImports reads, from the architecture page, what each part may import.
func documentedImports(t *testing.T) map[string][]string {
	t.Helper()
	mayImport := map[string][]string{}
	for _, row := range source.FindAll(t, "docs/architecture.md", regexp.MustCompile("(?m)^\\| (`.*) \\|$")) {
		cells := strings.Split(strings.NewReplacer("`", "", ",", "").Replace(row), "|")
		mayImport[strings.TrimSpace(cells[0])] = strings.Fields(cells[len(cells)-1])
	}
	return mayImport
}

// partOf names the part that holds a package, or is "" for other people's.
func partOf(pkg string) string {
	if pkg == harness.Server {
		return "."
	}
	inside, ours := strings.CutPrefix(pkg, harness.Server+"/")
	if !ours {
		return ""
	}
	part, _, _ := strings.Cut(inside, "/internal/")
	return part
}

func companionPackages(t *testing.T) []string {
	t.Helper()
	return source.GoList(t, []string{"linux"}, "-deps", harness.Companion)
}

func TestImportsRunOneWay(t *testing.T) {
	t.Parallel()
	mayImport := documentedImports(t)
	// An internal package that has a row of its own is a part of its own.
	listedPartOf := func(pkg string) string {
		inside, ours := strings.CutPrefix(pkg, harness.Server+"/")
		if _, listed := mayImport[inside]; ours && listed {
			return inside
		}
		return partOf(pkg)
	}
	const edges = `{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}`
	for _, edge := range source.GoList(t, []string{"linux", "darwin"}, "-deps", "-f", edges, harness.Server, harness.Companion, harness.Inbox, harness.Relay) {
		importer, imported, _ := strings.Cut(edge, " ")
		from, to := listedPartOf(importer), listedPartOf(imported)
		if from != "" && to != "" && from != to && !slices.Contains(mayImport[from], to) {
			t.Errorf("%s imports %s, but %s may import only %q", importer, imported, from, mayImport[from])
		}
	}
}

func TestOnlyThreeModulesAreUsed(t *testing.T) {
	t.Parallel()
	allowed := []string{"", harness.Server, "golang.org/x/crypto", "golang.org/x/sys", "golang.org/x/term"}
	for _, module := range source.GoList(t, []string{"linux", "darwin"}, "-deps", "-test", "-f", "{{with .Module}}{{.Path}}{{end}}", "./...") {
		if !slices.Contains(allowed, module) {
			t.Errorf("%s is used; other people's code belongs in tests/interop", module)
		}
	}
}

// Unlike packages.txt, this cannot be satisfied by updating a list.
func TestCompanionLinksNothingForbidden(t *testing.T) {
	t.Parallel()
	for _, pkg := range companionPackages(t) {
		top, _, _ := strings.Cut(partOf(pkg), "/")
		if slices.Contains([]string{"ask", "mcp", "tests"}, top) ||
			slices.Contains([]string{"os/exec", "plugin", harness.Server + "/bridge", harness.Server + "/relay"}, pkg) {
			t.Errorf("the companion links %s", pkg)
		}
	}
}

func TestCompanionLinksTheListedPackages(t *testing.T) {
	t.Parallel()
	file, linked := source.Path(t, "bridge/cmd/codex-grok-bridge/packages.txt"), companionPackages(t)
	if *updatePackages {
		harness.Must(t, os.WriteFile(file, []byte(strings.Join(linked, "\n")+"\n"), 0o644))
	}
	data, err := os.ReadFile(file)
	harness.Must(t, err)
	listed := strings.Fields(string(data))

	goMod, err := os.ReadFile(source.Path(t, "go.mod"))
	harness.Must(t, err)
	if !slices.Contains(strings.Fields(string(goMod)), runtime.Version()) {
		t.Log("not the pinned Go, so the standard library's private packages are left out")
		private := func(pkg string) bool {
			return partOf(pkg) == "" && (strings.HasPrefix(pkg, "vendor/") || slices.Contains(strings.Split(pkg, "/"), "internal"))
		}
		linked, listed = slices.DeleteFunc(linked, private), slices.DeleteFunc(listed, private)
	}

	missingFrom := func(these, all []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(pkg string) bool { return slices.Contains(these, pkg) })
	}
	if added, gone := missingFrom(listed, linked), missingFrom(linked, listed); len(added)+len(gone) > 0 {
		t.Errorf("the companion now links %q and no longer %q. If that is meant, update docs/audit.md and run:\n"+
			"go test ./tests/audit -run %s -update-packages", added, gone, t.Name())
	}
}
