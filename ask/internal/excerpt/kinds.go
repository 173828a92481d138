package excerpt

import (
	"path"
	"slices"
	"strings"
)

// These lists are in lower case. Lockfiles are named in full, because a name
// such as screen-lock.json is not one.
var (
	lockfileNames = strings.Fields(`package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb
		deno.lock go.sum go.work.sum gopkg.lock glide.lock cargo.lock gemfile.lock gems.locked composer.lock
		poetry.lock pipfile.lock pdm.lock uv.lock pixi.lock pylock.toml conda-lock.yml requirements.lock
		requirements-dev.lock mix.lock rebar.lock pubspec.lock podfile.lock package.resolved cartfile.resolved
		packages.lock.json paket.lock gradle.lockfile buildscript-gradle.lockfile flake.lock .terraform.lock.hcl
		chart.lock module.bazel.lock buf.lock conan.lock renv.lock shard.lock stack.yaml.lock
		cabal.project.freeze devbox.lock devenv.lock mise.lock brewfile.lock.json berksfile.lock`)
	minifiedEndings  = strings.Fields(`.min.js .min.mjs .min.css .js.map .css.map`)
	generatedEndings = strings.Fields(`.pb.go .pb.cc .pb.h _pb2.py _pb2_grpc.py .g.dart .designer.cs`)

	binaryEndings = strings.Fields(`.png .jpg .jpeg .gif .webp .avif .heic .bmp .ico .icns .cur .tif .tiff .tga .dds .exr .hdr
		.psd .ai .xcf .sketch .fig .blend .fbx .glb .stl .uasset .umap
		.ttf .otf .ttc .woff .woff2 .eot
		.mp3 .wav .ogg .opus .flac .m4a .aac .mp4 .m4v .mov .avi .mkv .webm
		.zip .gz .tgz .bz2 .xz .zst .br .lz4 .lzma .z .7z .rar .tar .jar .war .aar .apk .ipa .whl .egg .gem .nupkg
		.deb .rpm .dmg .iso .img .msi
		.pdf .doc .docx .xls .xlsx .ppt .pptx .odt .ods .odp .epub
		.exe .dll .so .dylib .a .lib .o .obj .class .pyc .wasm .pdb .bin .dat .der .mo .ds_store
		.db .sqlite .sqlite3 .mmdb .parquet .avro .npy .npz .pkl .pickle .pt .pth .ckpt .h5 .onnx .pb .gguf .safetensors .tflite`)
)

// HasBinaryName reports whether a name is that of an image, a font, an archive
// or the like.
func HasBinaryName(file string) bool {
	return slices.Contains(binaryEndings, strings.ToLower(path.Ext(file)))
}

// KindByName returns Lockfile, Minified or Generated for a name that says so.
func KindByName(file string) Code {
	name := strings.ToLower(path.Base(file))
	hasEnding := func(ending string) bool { return strings.HasSuffix(name, ending) }
	switch {
	case slices.Contains(lockfileNames, name):
		return Lockfile
	case slices.ContainsFunc(minifiedEndings, hasEnding):
		return Minified
	case slices.ContainsFunc(generatedEndings, hasEnding):
		return Generated
	}
	return ""
}

// SaysGenerated reports whether the comments before any code say that a tool
// wrote the file. Further down, the words may be those of the tool itself.
func (d Document) SaysGenerated() bool {
	for line := range strings.Lines(d.Text[:min(len(d.Text), 1024)]) {
		comment := strings.TrimLeft(line, "/#*-;<! \t")
		if len(comment) == len(strings.TrimLeft(line, " \t")) && strings.TrimSpace(line) != "" {
			return false
		}
		if strings.HasPrefix(comment, "@generated") || strings.HasPrefix(comment, "Code generated") && strings.Contains(comment, "DO NOT EDIT") {
			return true
		}
	}
	return false
}

// Encrypts reports whether a filter is one such as git-crypt's, whose files are
// in the clear on disk.
func Encrypts(filter string) bool {
	return strings.Contains(filter, "crypt") || strings.Contains(filter, "sops")
}

// A Class is what a file is for. Classes are in the order of their claim on a
// review's budget.
type Class int

const (
	ClassSource Class = iota
	ClassTest
	ClassConfiguration
	ClassProse
	// ClassBulk is what people seldom write: data, vendored and generated code.
	ClassBulk
)

var (
	bulkDirs    = strings.Fields(`node_modules vendor third_party thirdparty bower_components site-packages .venv venv pods generated __generated__ __snapshots__ testdata fixtures`)
	bulkEndings = strings.Fields(`.snap .golden .csv .tsv .jsonl .ndjson .log .svg .po .lock .map`)
	testDirs    = strings.Fields(`test tests __tests__ spec specs e2e benches benchmarks`)

	configurationEndings = strings.Fields(`.json .jsonc .yaml .yml .toml .ini .cfg .conf .xml .properties .mod`)
	proseEndings         = strings.Fields(`.md .mdx .markdown .rst .adoc .txt`)
	proseNames           = strings.Fields(`readme license licence changelog changes news notice authors copying`)
)

// ClassOf judges a file by its path. What is not known to be anything else is source.
func ClassOf(file string) Class {
	name, dirs := strings.ToLower(path.Base(file)), strings.Split(strings.ToLower(path.Dir(file)), "/")
	ending := path.Ext(name)
	isUnder := func(names []string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return slices.Contains(names, dir) })
	}
	switch {
	case isUnder(bulkDirs), slices.Contains(bulkEndings, ending), KindByName(file) != "":
		return ClassBulk
	case slices.Contains(proseEndings, ending) && name != "cmakelists.txt", slices.Contains(proseNames, name):
		return ClassProse
	case slices.Contains(configurationEndings, ending), ending == name:
		return ClassConfiguration
	case isUnder(testDirs), isTestName(strings.TrimSuffix(path.Base(file), path.Ext(file))):
		return ClassTest
	}
	return ClassSource
}

// isTestName takes a name without its ending, such as a_test, a.spec or ATest.
func isTestName(stem string) bool {
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(stem, suffix) }
	return strings.HasPrefix(stem, "test_") || stem == "conftest" || stem == "tests" ||
		slices.ContainsFunc([]string{"_test", ".test", "_spec", ".spec", "Test", "Tests"}, hasSuffix)
}
