// Command grok stands in for xAI's Grok CLI where only Go is available. It
// knows --version, models, and a headless run, which it forwards to the model
// stand-in named by GROK_CLI_CHAT_PROXY_BASE_URL. It prints what version 1.0.41
// prints, but has no tools, expands no file mentions and refreshes no login.
package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type object = map[string]any

type options struct {
	promptFile, agentFile, model, effort, schema, session string
	webSearch                                             bool
}

func main() {
	var opts options
	version := flag.Bool("version", false, "")
	flag.StringVar(&opts.promptFile, "prompt-file", "", "")
	flag.StringVar(&opts.agentFile, "agent", "", "")
	flag.StringVar(&opts.model, "m", defaultModel, "")
	flag.StringVar(&opts.model, "model", defaultModel, "")
	flag.StringVar(&opts.effort, "effort", "", "")
	flag.StringVar(&opts.schema, "json-schema", "", "")
	flag.StringVar(&opts.session, "session-id", rand.Text(), "")
	tools := flag.String("tools", "", "")
	for _, ignored := range []string{"output-format", "permission-mode", "deny", "disallowed-tools", "max-turns"} {
		flag.String(ignored, "", "")
	}
	for _, ignored := range []string{"verbatim", "no-subagents", "no-leader", "no-auto-update", "disable-web-search"} {
		flag.Bool(ignored, false, "")
	}
	flag.Parse()
	opts.webSearch = strings.Contains(*tools, "web_search")

	switch {
	case *version:
		fmt.Println("grok 1.0.41 (4220f3b224a6)")
	case flag.Arg(0) == "models":
		printModels()
	case flag.NArg() > 0 || opts.promptFile == "":
		flag.Usage()
		os.Exit(2)
	default:
		if err := run(opts); err != nil {
			emit(object{"type": "error", "message": err.Error()})
			fmt.Fprintln(os.Stderr, "Error:", err)
			os.Exit(1)
		}
	}
}

const defaultModel = "grok-4.6"

var efforts = map[string][]string{
	"grok-4.6": {"low", "medium", "high", "xhigh"},
	"grok-4.5": {"low", "medium", "high"},

	"grok-4.7":            {"low", "medium", "high"},
	"grok-4.7-build-fast": {"low", "medium", "high"},
}

func printModels() {
	switch {
	case sessionToken() != "":
		fmt.Println("You are logged in with 127.0.0.1.")
	case os.Getenv("XAI_API_KEY") != "":
		fmt.Println("You are using XAI_API_KEY.")
	default:
		fmt.Println("You are not authenticated.")
	}
	fmt.Printf("\nDefault model: %s\n\nAvailable models:\n  * %[1]s (default)\n", defaultModel)
	for _, id := range slices.Sorted(maps.Keys(efforts)) {
		if id != defaultModel {
			fmt.Println("  -", id)
		}
	}
}

// sessionToken returns the stored login's access token, if there is one.
func sessionToken() string {
	home := cmp.Or(os.Getenv("GROK_HOME"), filepath.Join(os.Getenv("HOME"), ".grok"))
	data, _ := os.ReadFile(cmp.Or(os.Getenv("GROK_AUTH_PATH"), filepath.Join(home, "auth.json")))
	var logins map[string]struct{ Key string }
	json.Unmarshal(data, &logins)
	return logins[os.Getenv("GROK_OAUTH2_ISSUER")+"::"+os.Getenv("GROK_OAUTH2_CLIENT_ID")].Key
}

// A message is a failure in the CLI's own words.
type message string

func (m message) Error() string { return string(m) }

func run(opts options) error {
	token := cmp.Or(sessionToken(), os.Getenv("XAI_API_KEY"))
	switch {
	case token == "":
		return message("Not signed in. To authenticate without a browser, run:\n  grok login --device-code")
	case efforts[opts.model] == nil:
		return message(fmt.Sprintf(`Couldn't set model '%s': Invalid params: "unknown model id". Run 'grok models' to see available models.`, opts.model))
	case opts.effort != "" && !slices.Contains(efforts[opts.model], opts.effort):
		return fmt.Errorf("--effort/--reasoning-effort: unknown effort level '%s'; use one of: %s", opts.effort, strings.Join(efforts[opts.model], ", "))
	}
	body, err := requestBody(opts)
	if err != nil {
		return err
	}
	base := os.Getenv("GROK_CLI_CHAT_PROXY_BASE_URL")
	if base == "" {
		return errors.New("GROK_CLI_CHAT_PROXY_BASE_URL must name the model stand-in")
	}
	request, err := http.NewRequest(http.MethodPost, base+"/responses", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)

	tools := []string{}
	if opts.webSearch {
		tools = append(tools, "web_search")
	}
	emit(object{"type": "available_commands", "tools": tools, "commands": []string{"compact"}})
	response, err := newTransport().RoundTrip(request)
	if err != nil {
		return internalError("reqwest error stream: error sending request for url (" + base + "/responses)")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response)
	}
	return relay(response.Body, opts.schema != "")
}

func newTransport() *http.Transport {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if extra, err := os.ReadFile(cmp.Or(os.Getenv("GROK_EXTRA_CA_BUNDLE"), os.Getenv("SSL_CERT_FILE"))); err == nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(extra)
	}
	return transport
}

func requestBody(opts options) ([]byte, error) {
	prompt, err := os.ReadFile(opts.promptFile)
	if err != nil {
		return nil, err
	}
	content, err := userContent(opts.promptFile, prompt)
	if err != nil {
		return nil, err
	}
	// Like the real CLI, carry on without an agent file.
	agent, _ := os.ReadFile(opts.agentFile)
	_, system, _ := strings.Cut(string(agent), "\n---\n")
	body := object{
		"model": opts.model, "stream": true, "store": false, "prompt_cache_key": opts.session,
		"reasoning": object{"effort": cmp.Or(opts.effort, "high")},
		"input":     []object{{"role": "system", "content": system}, {"role": "user", "content": content}},
	}
	if opts.schema != "" {
		body["text"] = object{"format": object{"type": "json_schema", "name": "output", "schema": json.RawMessage(opts.schema)}}
	}
	if opts.webSearch {
		body["tools"] = []object{{"type": "web_search"}}
	}
	return json.Marshal(body)
}
