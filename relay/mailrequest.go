package relay

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"codex-grok-mcp/relay/internal/mailstore"
	"codex-grok-mcp/relay/mailbox"
)

// A mailAction is what a mail request asks for.
type mailAction int

const (
	checkStorage mailAction = iota
	listBox
	beginItem
	writePart
	readPart
	claimItem
	deleteItem
)

// A mailRequest has been checked: each field that its action uses is well formed.
type mailRequest struct {
	action    mailAction
	direction mailbox.Direction
	key       mailstore.Key
	part      int
	size      int
	token     string // the upload's, or the claim's
	after     string // a revision to wait on
}

// A mailRoute is the form of one request. In its path, a word in capitals
// stands for a value.
type mailRoute struct {
	action             mailAction
	method, path       string
	required, optional []string // in the query
}

var mailRoutes = []mailRoute{
	{checkStorage, "GET", "", nil, nil},
	{listBox, "GET", "/DIR/BOX", nil, []string{"after"}},
	{beginItem, "POST", "/DIR/BOX/ITEM", []string{"size", "upload"}, nil},
	{writePart, "PUT", "/DIR/BOX/ITEM/PART", []string{"upload"}, nil},
	{readPart, "GET", "/DIR/BOX/ITEM/PART", nil, nil},
	{claimItem, "POST", "/DIR/BOX/ITEM/claim", []string{"by"}, nil},
	{deleteItem, "DELETE", "/DIR/BOX/ITEM", nil, []string{"by"}},
}

// mailValues returns the form of every value in a path or a query, by its name. Boxes,
// items and tokens become parts of file names, so nothing else may pass.
var mailValues = sync.OnceValue(func() map[string]*regexp.Regexp {
	hexValue := regexp.MustCompile(`^[0-9a-f]{32}$`)
	numberValue := regexp.MustCompile(`^(0|[1-9][0-9]{0,8})$`)
	return map[string]*regexp.Regexp{
		"DIR":    regexp.MustCompile(`^(to-bot|to-workstation)$`),
		"BOX":    hexValue,
		"ITEM":   hexValue,
		"PART":   numberValue,
		"size":   numberValue,
		"upload": hexValue,
		"by":     hexValue,
		"after":  regexp.MustCompile(`^[A-Za-z0-9.-]{1,64}$`),
	}
})

// parseMailRequest reads a request from its method, the part of its escaped
// path that follows "/mail", and its query.
func parseMailRequest(method, path, rawQuery string) (mailRequest, bool) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return mailRequest{}, false
	}
	for _, route := range mailRoutes {
		values := map[string]string{}
		if method != route.method ||
			!route.matchPath(path, values) || !route.matchQuery(query, values) {
			continue
		}
		request := mailRequest{
			action:    route.action,
			direction: mailbox.Direction(values["DIR"]),
			key:       mailstore.Key{Box: values["BOX"], ID: values["ITEM"]},
			token:     values["upload"] + values["by"], // no route has both
			after:     values["after"],
		}
		// A number that the route lacks stays zero.
		request.part, _ = strconv.Atoi(values["PART"])
		request.size, _ = strconv.Atoi(values["size"])
		sizeFits := request.size >= 1 && request.size <= mailbox.MaxItemSize
		return request, route.action != beginItem || sizeFits
	}
	return mailRequest{}, false
}

// matchPath reports whether a path has the route's form, and collects its values.
func (route mailRoute) matchPath(path string, values map[string]string) bool {
	words, segments := strings.Split(route.path, "/"), strings.Split(path, "/")
	return slices.EqualFunc(words, segments, func(word, segment string) bool {
		form := mailValues()[word]
		if form == nil {
			return segment == word
		}
		// Clone the value, or a stored key would keep its whole request in memory.
		values[word] = strings.Clone(segment)
		return form.MatchString(segment)
	})
}

// matchQuery reports whether a query has the route's form, and collects its values. An
// unknown or repeated name does not match.
func (route mailRoute) matchQuery(query url.Values, values map[string]string) bool {
	for name, given := range query {
		known := slices.Contains(route.required, name) || slices.Contains(route.optional, name)
		if !known || len(given) != 1 || !mailValues()[name].MatchString(given[0]) {
			return false
		}
		values[name] = strings.Clone(given[0])
	}
	return !slices.ContainsFunc(route.required, func(name string) bool { return !query.Has(name) })
}
