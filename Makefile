# Written for GNU make 3.81, the version that macOS ships.

# Main packages. Each becomes bin/NAME, after the last part of its path.
PORTABLE := codex-grok-mcp codex-grok-mcp/relay/cmd/codex-grok-relay
IN_VM := codex-grok-mcp/bridge/cmd/codex-grok-bridge codex-grok-mcp/bridge/cmd/codex-grok-inbox
PROGRAMS := $(PORTABLE) $(IN_VM)

# No cgo, paths or VCS stamp: the same source gives the same bytes anywhere.
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags='-s -w'

# A release also fixes the compiler, since go.mod's toolchain line is only a
# minimum, and the settings that would change its output.
PINNED := GOTOOLCHAIN=$(shell sed -n 's/^toolchain //p' go.mod) GOFLAGS=-mod=readonly \
	GOWORK=off GOEXPERIMENT= GOFIPS140=off GOAMD64=v1 GOARM64=v8.0
PLATFORMS := darwin-amd64 darwin-arm64 linux-amd64 linux-arm64

PREFIX ?= $(HOME)/.local
BENCH ?= .
# For BENCH=Context: local clones, the revision to go back from, and how far.
REPOS ?=
START ?= HEAD
COMMITS ?= 30
INTEROP ?= .
FUZZTIME ?= 30s
SEED ?= 1
SOAK_MINUTES ?= 10

STATICCHECK_VERSION := v0.8.2
STATICCHECK := .tools/bin/staticcheck
# ST1005 wants errors to be lower-case fragments. Ours are shown to people
# whole: a code, the cause and the next step, as sentences.
CHECKS := inherit,-ST1005
ACTIONLINT_VERSION := v1.7.12
ACTIONLINT := .tools/bin/actionlint
REVIEWDOG_VERSION := v0.20.3
REVIEWDOG := .tools/bin/reviewdog
PEERS := tests/interop/node_modules/.peers
JS_CHECKERS := relay/worker/node_modules/.checkers
RESOLVERS := tests/bench/resolvers/node_modules/.resolvers
JEDI := .tools/python/.jedi

# The race detector needs a C compiler.
RACE = $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v "$$(go env CC)" >/dev/null && echo -race)
# Unit tests always get it. With RACE_PROGRAMS=1, as in CI, so do the programs that
# the other tests run. They are started thousands of times, so that adds minutes.
RACE_PROGRAMS ?=

UNIT_TESTS := . ./ask/... ./bridge/... ./mcp/... ./relay/...

.PHONY: build install dist verify demo test cover lint interop fuzz bench campaign soak clean

build:
	$(BUILD) -o bin/ $(PROGRAMS)

# Renaming leaves a running server its old file, where overwriting would crash it.
install: build
	@set -e; dir="$(PREFIX)/bin"; \
	case "$$dir" in "~/"*) dir="$$HOME/$${dir#??}";; esac; \
	mkdir -p "$$dir"; dir=$$(CDPATH= cd "$$dir" && pwd); \
	for name in $(notdir $(PROGRAMS)); do \
		install -m 755 "bin/$$name" "$$dir/.$$name.new"; \
		mv -f "$$dir/.$$name.new" "$$dir/$$name"; \
		echo "Installed $$dir/$$name"; \
	done; \
	case ":$$PATH:" in \
		*":$$dir:"* | *":$$dir/:"*) ;; \
		*) echo "$$dir is not on PATH. Add it to run these programs by name.";; \
	esac; \
	status=0; report=$$("$$dir/codex-grok-mcp" setup 2>&1) || status=$$?; \
	case "$$report" in \
		*"[CODEX_NOT_FOUND]"*) echo "The programs are installed, but in no MCP client yet. $${report#*] }";; \
		*) printf '%s\n' "$$report"; exit $$status;; \
	esac

# The binaries hold code by the Go authors, whose licence must go with them.
dist:
	rm -rf dist
	@set -e; export $(PINNED); go version; \
	for platform in $(PLATFORMS); do \
		dir=dist/codex-grok-mcp-$$platform; echo "Building $$dir"; \
		case $$platform in linux-*) programs="$(PROGRAMS)";; *) programs="$(PORTABLE)";; esac; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o $$dir/ $$programs; \
		cp LICENSE $$dir/; \
		cp "$$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE" $$dir/LICENSE-Go; \
	done; \
	go run ./tests/dist $(PLATFORMS:%=dist/codex-grok-mcp-%) >dist/SHA256SUMS
	@rm -rf $(PLATFORMS:%=dist/codex-grok-mcp-%); cat dist/SHA256SUMS

# The second build gets only the files that git tracks, and an empty cache: with
# a shared one it would reuse the first build's objects.
verify: dist
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; mkdir "$$scratch/source"; \
	git ls-files -z | tar -cf - --null -T - | tar -xf - -C "$$scratch/source"; \
	GOCACHE="$$scratch/cache" $(MAKE) -s -C "$$scratch/source" dist; \
	if diff -r dist "$$scratch/source/dist"; then echo "Both builds are identical."; \
	else echo "The builds differ. Look for source files that git does not track."; exit 1; fi

demo:
	@CGO_ENABLED=0 go run -trimpath -buildvcs=false ./tests/demo

# The tests in ./tests mostly wait for programs, so more run at once than there are cores.
test:
	go test $(RACE) -vet=off $(UNIT_TESTS)
	RACE_PROGRAMS=$(if $(RACE),$(RACE_PROGRAMS)) go test -vet=off -p 4 -timeout 30m ./tests/...

# Counts what the unit tests execute together with what the programs that they run do.
# covdata ends no line after a package without statements, so awk reads from the right.
cover:
	@set -e; counters=$$(mktemp -d); trap 'rm -rf "$$counters"' EXIT; chmod 777 "$$counters"; \
	product=$$(go list -deps -f '{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}' $(PROGRAMS) | paste -sd , -); \
	PROGRAM_COVERDIR="$$counters" go test -count=1 -timeout 30m ./tests/...; \
	go test -count=1 -coverpkg "$$product" $(UNIT_TESTS) \
		-args -test.gocoverdir "$$counters" >"$$counters/log" || { cat "$$counters/log"; exit 1; }; \
	go tool covdata percent -i "$$counters" | awk '{ print $$(NF-2), $$(NF-4) }'; \
	go tool covdata textfmt -i "$$counters" -o bin/cover.out; \
	go tool cover -func bin/cover.out | tail -n 1; \
	echo "To see each line, run: go tool cover -html bin/cover.out"

lint: $(STATICCHECK) $(JS_CHECKERS) $(RESOLVERS)
	@files=$$(find . -name node_modules -prune -o -name '*.go' -exec gofmt -l {} +) && \
	if [ -n "$$files" ]; then echo "Run gofmt -w on:" $$files; exit 1; fi
	set -e; for module in . tests/interop; do \
		GOOS=linux go -C $$module vet ./...; \
		GOOS=darwin go -C $$module vet ./...; \
		(cd $$module && "$(CURDIR)/$(STATICCHECK)" -checks '$(CHECKS)' ./...); \
	done
	cd relay/worker && node_modules/.bin/tsc
	cd relay/worker && node_modules/.bin/biome check --error-on-warnings src ../../tests/interop/*.js ../../tests/bench/resolvers/*.js
	cd tests/bench/resolvers && node_modules/.bin/tsc && node_modules/.bin/pyright --warnings resolve.py

# Modules are fetched first, because the tests run without a network.
interop: $(PEERS) $(ACTIONLINT) $(REVIEWDOG)
	go mod download
	go -C tests/interop mod download
	tests/interop/loopback-only go -C tests/interop test -count=1 -timeout 30m -run '$(INTEROP)' ./...

# Go fuzzes one target at a time, and would spend a short run on minimising.
# Now and then it reports the end of FUZZTIME itself as a failure; a real one
# would take that line's place.
fuzz:
	@set -e; packages=$$(go list ./...); for package in $$packages; do \
		listed=$$(go test -list '^Fuzz' $$package); \
		for target in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			report=$$(go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x $$package) || \
				printf '%s\n' "$$report" | grep -qx '    context deadline exceeded' || { printf '%s\n' "$$report"; exit 1; }; \
			printf '%s\n' "$$report" | grep 'execs:' | tail -n 1; \
		done; \
	done

bench: $(PEERS) $(RESOLVERS) $(JEDI)
	go test ./tests/bench -run '^$$' -bench '$(BENCH)' -benchtime 3s -timeout 0 \
		-context-repos '$(REPOS)' -context-start '$(START)' -context-commits $(COMMITS)
	go -C tests/interop mod download
	tests/interop/loopback-only go -C tests/interop test -run '^$$' -bench '$(BENCH)' -benchtime 5x -timeout 0 .

campaign: $(PEERS)
	go test ./tests/campaign -count=1 -v -timeout 30m -run '^Test(Mail)?Campaign$$' -campaign-sends 1000 -campaign-seed $(SEED)
	go -C tests/interop mod download
	tests/interop/loopback-only go -C tests/interop test -count=1 -v -timeout 30m -run '^TestLiveCampaign$$' . -campaign-sends 200 -campaign-seed $(SEED)

soak:
	go test ./tests/soak -count=1 -v -run '^TestSoak$$' -parallel 3 -soak $(SOAK_MINUTES)m -timeout $$(($(SOAK_MINUTES) + 5))m

clean:
	rm -rf bin dist .tools tests/interop/node_modules relay/worker/node_modules tests/bench/resolvers/node_modules

$(STATICCHECK):
	GOBIN="$(CURDIR)/$(@D)" go install honnef.co/go/tools/cmd/staticcheck@$(STATICCHECK_VERSION)

$(ACTIONLINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

$(REVIEWDOG):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/reviewdog/reviewdog/cmd/reviewdog@$(REVIEWDOG_VERSION)

$(JS_CHECKERS): relay/worker/package.json relay/worker/package-lock.json
	cd relay/worker && npm install --ignore-scripts --no-save
	touch $@

$(RESOLVERS): tests/bench/resolvers/package.json tests/bench/resolvers/package-lock.json
	cd tests/bench/resolvers && npm install --ignore-scripts --no-save
	touch $@

# If the system already has the pinned versions, nothing is downloaded.
$(JEDI): tests/bench/resolvers/requirements.txt
	python3 -m venv --system-site-packages $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

# Grok's install script would write to the real ~/.grok, so scripts are off and
# its launcher unpacks the native binary into node_modules instead. The lock
# file lacks Grok's builds for other platforms, which `npm ci` would not add.
# The SARIF validator's script would only have made it executable.
$(PEERS): tests/interop/package.json tests/interop/package-lock.json
	cd tests/interop && npm install --ignore-scripts --no-save
	find $(@D) -type f -name Sarif.Multitool -exec chmod +x {} +
	rm -rf $(@D)/.grok
	home="$(CURDIR)/$(@D)"; tests/interop/loopback-only env -i PATH="$$PATH" HOME="$$home" \
		GROK_DISABLE_AUTOUPDATER=1 GROK_TELEMETRY_ENABLED=0 \
		"$$(node -p process.execPath)" "$$home/@xai-official/grok/bin/grok" --version
	touch $@
