package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

const workerDir = "../../relay/worker"

// deployment is the part of wrangler.json that decides how the Worker runs.
type deployment struct {
	Main           string
	Date           string `json:"compatibility_date"`
	DurableObjects struct {
		Bindings []struct {
			Name  string
			Class string `json:"class_name"`
		}
	} `json:"durable_objects"`
}

const workerdConfig = `using W = import "/workerd/workerd.capnp";
const config :W.Config = (
  services = [(name = "relay", worker = (
    modules = [%[1]s],
    compatibilityDate = %[2]q,
    globalOutbound = "nowhere",
    durableObjectNamespaces = [(className = %[3]q, uniqueKey = "test", enableSql = true)],
    durableObjectStorage = (localDisk = "disk"),
    bindings = [(name = %[4]q, durableObjectNamespace = %[3]q),
      (name = "RELAY_ACCESS_TOKEN", fromEnvironment = "RELAY_ACCESS_TOKEN")])),
    (name = "disk", disk = (path = %[5]q, writable = true)),
    (name = "nowhere", network = (allow = []))],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "relay")]);
`

// A worker is relay/worker running on workerd, Cloudflare's runtime.
type worker struct {
	URL  string
	home *harness.Home
	kill func() // ends it as a crash would
}

// startWorker runs the Worker as wrangler.json describes it. An empty token
// leaves the secret unset. A wrapper, if named, becomes the main module.
func startWorker(t testing.TB, token, wrapper string) worker {
	t.Helper()
	var d deployment
	readWranglerConfig(t, &d)
	main := filepath.Join(workerDir, d.Main)
	sources, err := filepath.Glob(filepath.Join(filepath.Dir(main), "*.js"))
	harness.Must(t, err)

	home := harness.NewHome(t)
	var modules []string
	listed := map[string]bool{"": true}
	for _, path := range append([]string{wrapper, main}, sources...) { // workerd starts at the first
		if listed[path] {
			continue
		}
		listed[path] = true
		source, err := os.ReadFile(path)
		harness.Must(t, err)
		home.WriteFile(filepath.Base(path), string(source))
		modules = append(modules, fmt.Sprintf("(name = %q, esModule = embed %[1]q)", filepath.Base(path)))
	}
	binding := d.DurableObjects.Bindings[0]
	harness.Must(t, os.Mkdir(home.Path("disk"), 0o700))
	home.WriteFile("config.capnp", fmt.Sprintf(workerdConfig,
		strings.Join(modules, ", "), d.Date, binding.Class, binding.Name, home.Path("disk")))
	if token != "" {
		home.Setenv("RELAY_ACCESS_TOKEN", token)
	}
	return runWorkerd(t, home)
}

// runWorkerd starts workerd in a home that startWorker has prepared, with
// whatever an earlier run stored there.
func runWorkerd(t testing.TB, home *harness.Home) worker {
	t.Helper()
	config := home.Path("config.capnp")
	output, err := os.Create(home.Path("output"))
	harness.Must(t, err)
	defer output.Close()
	control, controlEnd, err := os.Pipe()
	harness.Must(t, err)
	cmd := home.Command(peer(t, "@cloudflare/workerd-*/bin/workerd"), "serve", config, "--control-fd=3")
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{controlEnd}
	cmd.Cancel = func() error { return cmd.Process.Kill() } // on SIGTERM it would wait for its sockets
	harness.Must(t, cmd.Start())
	controlEnd.Close()

	w := worker{home: home, kill: func() { cmd.Process.Kill(); cmd.Wait() }}
	t.Cleanup(func() {
		cmd.Wait()
		control.Close()
		if t.Failed() {
			t.Logf("workerd's output:\n%s", w.output())
		}
	})
	var listening struct{ Port int }
	harness.Must(t, json.NewDecoder(control).Decode(&listening))
	w.URL = fmt.Sprintf("http://127.0.0.1:%d", listening.Port)
	return w
}

// output returns what the Worker and the runtime have logged.
func (w worker) output() string { return w.home.ReadFile("output") }

func readWranglerConfig(t testing.TB, into any) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(workerDir, "wrangler.json"))
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(data, into))
}

// hibernate outlasts the 10 idle seconds after which workerd discards an object.
// It has to sleep: asking an object whether it is awake would keep it so.
func hibernate() { time.Sleep(13 * time.Second) }

// rebuilds counts the times that worker_probe.js saw a channel's object built again.
func (w worker) rebuilds() int {
	builds := regexp.MustCompile(`built \w+`).FindAllString(w.output(), -1)
	slices.Sort(builds)
	return len(builds) - len(slices.Compact(builds))
}
