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
	// rootsLimit is short, since a client answers with no person involved.
	rootsLimit = 20 * time.Second
	// rootsField names the question in the stateless era, and is its requestState.
	rootsField = "roots"
)

var (
	errRootsNotListed    = errors.New("[WORKSPACE_UNKNOWN] This client offers roots, but did not list them, so no directory was read. Call the tool again, or restart the client.")
	errFirstRootNotLocal = errors.New("[WORKSPACE_UNKNOWN] This client's first root is not a directory on this machine, so none was read. Open a local folder in the client.")
)

// Workspaces returns the directories in which the client works, its current one
// first. It is empty if the client names none.
//
// Roots are asked for at every call, since a client may move without saying so.
// For a stateless client the error carries the question, and the client then repeats
// the call. So a handler must return the error as it is, and do nothing irreversible first.
func (call *Call) Workspaces() ([]string, error) {
	if dir := call.Workspace(); dir != "" {
		return []string{dir}, nil
	} else if call.peer.capabilities.child("roots") == nil {
		return nil, nil
	}
	var answer object
	switch {
	case !call.peer.modern():
		answer, _ = call.askClient("roots/list", fields{}, rootsLimit)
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
		// An unescaped # or ? would cut the path short, to one that may be a parent's.
		isLocal := err == nil && uri.Scheme == "file" && (uri.Host == "" || uri.Host == "localhost") &&
			path.IsAbs(uri.Path) && !strings.ContainsAny(root.text("uri"), "#?")
		if isLocal {
			dirs = append(dirs, uri.Path)
		} else if i == 0 {
			return nil, errFirstRootNotLocal
		}
	}
	return dirs, nil
}
