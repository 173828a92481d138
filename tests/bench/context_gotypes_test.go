package bench

import (
	"errors"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// standardLibrary keeps its packages from one commit to the next. Its
// positions lie beyond those of any checkout.
var standardLibrary = func() types.Importer {
	positions := token.NewFileSet()
	positions.AddFile("", 1<<30, 0)
	return importer.ForCompiler(positions, "gc", nil)
}()

// A goCheckout type-checks a checkout's own packages. Other modules are not
// fetched, so the errors that their absence causes are ignored.
type goCheckout struct {
	positions *token.FileSet
	files     map[string][]*ast.File // by import path, with "_test" added for an external test
	imported  map[string]*types.Package
}

func (g *goCheckout) placeOf(pos token.Pos) place {
	at := g.positions.PositionFor(pos, false)
	return place{Path: at.Filename, Line: at.Line}
}

// Import implements types.Importer.
func (g *goCheckout) Import(name string) (*types.Package, error) {
	pkg, started := g.imported[name]
	if top, _, _ := strings.Cut(name, "/"); g.files[name] == nil && !strings.Contains(top, ".") {
		return standardLibrary.Import(name)
	} else if !started && g.files[name] != nil {
		g.imported[name] = nil
		files := slices.DeleteFunc(slices.Clone(g.files[name]), func(f *ast.File) bool {
			return strings.HasSuffix(g.placeOf(f.Pos()).Path, "_test.go")
		})
		pkg = g.check(name, files, nil)
		g.imported[name] = pkg
	}
	if pkg == nil {
		return nil, errors.New("not in the checkout")
	}
	return pkg, nil
}

func (g *goCheckout) check(name string, files []*ast.File, info *types.Info) *types.Package {
	config := types.Config{Importer: g, Error: func(error) {}, IgnoreFuncBodies: info == nil, FakeImportC: true}
	pkg, _ := config.Check(name, g.positions, files, info)
	return pkg
}

var moduleLine = regexp.MustCompile(`(?m)^module (\S+)`)

func importPath(root, dir string) string {
	goMod, _ := os.ReadFile(filepath.Join(root, dir, "go.mod"))
	if module := moduleLine.FindSubmatch(goMod); module != nil {
		return string(module[1])
	} else if dir == "." {
		return "."
	}
	return path.Join(importPath(root, path.Dir(dir)), path.Base(dir))
}

func parseCheckout(root string, names []string) *goCheckout {
	g := &goCheckout{token.NewFileSet(), map[string][]*ast.File{}, map[string]*types.Package{}}
	for _, name := range names {
		isBuilt, _ := build.Default.MatchFile(filepath.Join(root, path.Dir(name)), path.Base(name))
		source, _ := os.ReadFile(filepath.Join(root, name))
		if file, err := parser.ParseFile(g.positions, name, string(source), parser.SkipObjectResolution); isBuilt && err == nil {
			pkg := importPath(root, path.Dir(name))
			if strings.HasSuffix(file.Name.Name, "_test") {
				pkg += "_test"
			}
			g.files[pkg] = append(g.files[pkg], file)
		}
	}
	return g
}

func askGoTypes(_ *testing.B, root string, q question) (f facts) {
	g, info := parseCheckout(root, q.Files), &types.Info{Uses: map[*ast.Ident]types.Object{}}
	isAdded := func(p place) bool { return slices.Contains(q.Added[p.Path], p.Line) }
	callers, isLocal := map[token.Pos][]place{}, map[token.Pos]bool{}
	var called []*ast.Ident
	for name, files := range g.files {
		g.check(name, files, info)
		for _, file := range files {
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.CallExpr:
					called = append(called, calleeName(node.Fun))
				case *ast.FuncDecl:
					at := g.placeOf(node.Pos())
					at.Last = g.placeOf(node.End()).Line
					if slices.ContainsFunc(q.Added[at.Path], func(n int) bool { return at.Line <= n && n <= at.Last }) {
						f.Enclosing, callers[node.Name.Pos()] = append(f.Enclosing, at), []place{}
					}
					for inner := range ast.Preorder(node) {
						isLocal[inner.Pos()] = inner.Pos() != node.Name.Pos()
					}
				}
				return true
			})
		}
	}
	for name, object := range info.Uses {
		_, isImport := object.(*types.PkgName)
		isInner := object.Parent() != nil && object.Pkg() != nil && object.Parent() != object.Pkg().Scope()
		if at := g.placeOf(object.Pos()); at.Path != "" && !isImport && !isInner && !isLocal[object.Pos()] && isAdded(g.placeOf(name.Pos())) {
			f.Definitions = append(f.Definitions, []place{at})
		}
	}
	for _, name := range called {
		if object := info.Uses[name]; object != nil && callers[object.Pos()] != nil {
			callers[object.Pos()] = append(callers[object.Pos()], g.placeOf(name.Pos()))
		}
	}
	f.Callers = slices.Collect(maps.Values(callers))
	return f
}

func calleeName(callee ast.Expr) *ast.Ident {
	switch callee := callee.(type) {
	case *ast.Ident:
		return callee
	case *ast.SelectorExpr:
		return callee.Sel
	case *ast.IndexExpr:
		return calleeName(callee.X)
	}
	return nil
}
