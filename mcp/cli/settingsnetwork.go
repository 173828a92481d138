package cli

import (
	"net/http"
	"os"
	"strings"
)

const (
	proxySetting  = "GROK_MCP_PROXY"
	caFileSetting = "GROK_MCP_CA_FILE"
)

// newTransport gives the Bots' client the proxy and the CA file. It reads those
// two settings alone, and goes by the environment if the settings file cannot be
// read: a mistake elsewhere must not cut off the Bots.
func (c *console) newTransport() (*http.Transport, error) {
	var v values
	v.ask.Environ = os.Environ()
	stored, _ := readSettingsFile(c.dirs.config)
	proxy, _ := findSetting(proxySetting)
	caFile, _ := findSetting(caFileSetting)
	if err := c.applyStored(&v, v.ask.Environ, stored, proxy, caFile); err != nil {
		return nil, err
	}
	return v.ask.Transport()
}

// hideLogin masks a URL's user name and password. It does not parse the URL,
// since a value that is wrong gets shown too.
func hideLogin(url string) string {
	at := strings.LastIndex(url, "@")
	if at < 0 {
		return url
	}
	for _, scheme := range []string{"http://", "https://"} {
		if strings.HasPrefix(url, scheme) {
			return scheme + "[masked]" + url[at:]
		}
	}
	return "[masked]" + url[at:]
}
