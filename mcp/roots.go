package mcp

import (
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"strings"
	"time"
)

const (
	// rootsTimeout is short, since a client lists its roots without asking a person.
	rootsTimeout = 20 * time.Second
	// rootsField is both the name and the requestState of the stateless request for roots.
	rootsField = "roots"
)

var (
	errRootsNotListed = errors.New(
		"[WORKSPACE_UNKNOWN] This client offers roots, but did not list them, so no directory was read. " +
			"Call the tool again, or restart the client.")
	errFirstRootNotLocal = errors.New(
		"[WORKSPACE_UNKNOWN] This client's first root is not a directory on this machine, so none was read. " +
			"Open a local folder in the client.")
)

// Workspaces returns the directories in which the client works, its current one
// first. The list is empty if the client names none.
//
// Unless the call carries a directory, Workspaces asks the client for its roots. It asks
// every time, because a client may change directory without saying so. For a stateless
// client the error carries that question, and the client then repeats the call. A handler
// must therefore return the error unchanged, and do nothing irreversible beforehand.
func (call *Call) Workspaces() ([]string, error) {
	if dir := call.Workspace(); dir != "" {
		return []string{dir}, nil
	} else if call.peer.capabilities.child("roots") == nil {
		return nil, nil
	}
	var answer object
	switch {
	case !call.peer.stateless():
		answer, _ = call.askClient("roots/list", fields{}, rootsTimeout)
	case call.params.has("inputResponses") || call.params.has("requestState"):
		answer = call.params.child("inputResponses").child(rootsField)
	default:
		return nil, needInput(rootsField, rootsField, "roots/list", fields{})
	}
	return parseRoots(answer)
}

// parseRoots returns the roots that are local paths. It fails if the first is not,
// since skipping that one would make another directory the default.
func parseRoots(answer object) (dirs []string, err error) {
	var roots []object
	if !answer.has("roots") || json.Unmarshal(answer["roots"], &roots) != nil {
		return nil, errRootsNotListed
	}
	for i, root := range roots {
		uri, err := url.Parse(root.text("uri"))
		// An unescaped # or ? would cut the path short, perhaps to a parent directory.
		isWhole := err == nil && !strings.ContainsAny(root.text("uri"), "#?")
		isFile := isWhole && uri.Scheme == "file" && path.IsAbs(uri.Path)
		if isFile && (uri.Host == "" || uri.Host == "localhost") {
			dirs = append(dirs, uri.Path)
		} else if i == 0 {
			return nil, errFirstRootNotLocal
		}
	}
	return dirs, nil
}
