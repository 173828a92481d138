package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
)

func TestExportedNamesOfVersion1KeepTheirTypes(t *testing.T) {
	t.Parallel()
	harness.Binary(t, harness.Server) // makes a cached result depend on the sources
	now := exportedNames(t)
	for line := range strings.Lines(source.File(t, "tests/testdata/v1/api.txt")) {
		if !slices.Contains(now, strings.TrimSpace(line)) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}

// exportedNames lists what a program can use of this module, a line for each
// function, constant, variable, type, method and field.
func exportedNames(t *testing.T) (lines []string) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		"./ask/...", "./bridge/...", "./mcp/...", "./relay/...")
	list.Dir, list.Stderr = source.Path(t, "."), t.Output()
	out, err := list.Output()
	harness.Must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})

	for path := range compiled {
		short, ours := strings.CutPrefix(path, harness.Server+"/")
		if !ours || strings.Contains(path, "/internal") || strings.Contains(path, "/cmd/") {
			continue
		}
		pkg, err := imports.Import(path)
		harness.Must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describe(short+"."+name, object)...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(name string, object types.Object) []string {
	if _, isType := object.(*types.TypeName); !isType {
		return []string{name + " " + typeName(object.Type())}
	}
	lines := []string{name + " type"}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" "+typeName(method.Type()))
		}
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+typeName(field.Type()))
			}
		}
	}
	return lines
}

// typeName leaves out the names of parameters and packages, which may change without
// harm: a type can move behind an alias.
func typeName(typ types.Type) string {
	function, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, func(*types.Package) string { return "" })
	}
	join := func(tuple *types.Tuple) string {
		var names []string
		for v := range tuple.Variables() {
			names = append(names, typeName(v.Type()))
		}
		return strings.Join(names, ", ")
	}
	params := join(function.Params())
	if function.Variadic() {
		params += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", params, join(function.Results()))
}
