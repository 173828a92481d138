package relay

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"codex-grok-mcp/relay/mailbox"
)

// spell writes a request as the protocol's table does, with its query sorted.
func spell(r mailRequest) string {
	box := fmt.Sprintf("/%s/%s", r.direction, r.key.Box)
	item := box + "/" + r.key.ID
	line := map[mailAction]string{
		checkStorage: "GET ?",
		listBox:      "GET " + box + "?after=" + r.after,
		beginItem:    fmt.Sprintf("POST %s?size=%d&upload=%s", item, r.size, r.token),
		writePart:    fmt.Sprintf("PUT %s/%d?upload=%s", item, r.part, r.token),
		readPart:     fmt.Sprintf("GET %s/%d?", item, r.part),
		claimItem:    "POST " + item + "/claim?by=" + r.token,
		deleteItem:   "DELETE " + item + "?by=" + r.token,
	}[r.action]
	return strings.TrimSuffix(strings.TrimSuffix(line, "after="), "by=")
}

// Whatever is accepted is a row of the table, and is safe in a file's name.
func FuzzParseMailRequest(f *testing.F) {
	hex := strings.Repeat("0a", 16)
	for _, seed := range []string{
		"GET ", "GET /to-bot/H", "GET /to-workstation/H?after=A-1.z", "GET /to-bot/H/H/23",
		"POST /to-bot/H/H?upload=H&size=12582912", "PUT /to-bot/H/H/0?upload=H",
		"POST /to-bot/H/H/claim?by=H", "DELETE /to-bot/H/H", "DELETE /to-bot/H/H?by=H",
	} {
		method, target, _ := strings.Cut(strings.ReplaceAll(seed, "H", hex), " ")
		path, query, _ := strings.Cut(target, "?")
		if _, ok := parseMailRequest(method, path, query); !ok {
			f.Errorf("%s is refused", seed)
		}
		f.Add(method, path, query)
	}
	f.Fuzz(func(t *testing.T, method, path, rawQuery string) {
		r, ok := parseMailRequest(method, path, rawQuery)
		if !ok {
			return
		}
		query, _ := url.ParseQuery(rawQuery)
		if given := method + " " + path + "?" + query.Encode(); spell(r) != given {
			t.Errorf("%q was read as %q", given, spell(r))
		}
		for _, name := range []string{r.key.Box, r.key.ID, r.token} {
			if name != "" && (len(name) != 32 || strings.Trim(name, "0123456789abcdef") != "") {
				t.Errorf("accepted the name %q", name)
			}
		}
		if r.part < 0 || r.size > mailbox.MaxItemSize || (r.size > 0) != (r.action == beginItem) {
			t.Errorf("accepted %+v", r)
		}
	})
}
