package tools

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp"
)

// placeOf returns the directory that a call works in, with the client's workspaces as its
// bounds. A handler must return the error unchanged: it may carry a question for the client.
func placeOf(call *mcp.Call, path string) (ask.Place, error) {
	workspaces, err := call.Workspaces()
	if len(workspaces) == 0 {
		return ask.Place{Path: path}, err
	}
	current, others := workspaces[0], workspaces[1:]
	return ask.Place{Path: path, Workspace: current, OtherWorkspaces: &others}, nil
}

// inAnyWorkspace runs work in place. If that fails with OUTSIDE_WORKSPACE, it tries
// each of the client's other workspaces. It does so only if the call gave no path
// and every file is absolute, since a relative name would mean another file there.
func inAnyWorkspace[T any](
	place ask.Place, files []string, work func(ask.Place) (T, error),
) (T, error) {
	isRelative := func(name string) bool { return !filepath.IsAbs(name) }
	result, err := work(place)
	mayMove := place.Path == "" && !slices.ContainsFunc(files, isRelative)
	if !isOutside(err) || !mayMove || place.OtherWorkspaces == nil {
		return result, err
	}
	for _, place.Path = range *place.OtherWorkspaces {
		if result, err := work(place); !isOutside(err) {
			return result, err
		}
	}
	return result, err
}

func isOutside(err error) bool {
	failure, ok := errors.AsType[*ask.Error](err)
	return ok && failure.Code == "OUTSIDE_WORKSPACE"
}

// checkFiles returns the paths of files that may be sent to a Bot.
func (t *toolbox) checkFiles(
	ctx context.Context, call *mcp.Call, names []string,
) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	place, err := placeOf(call, "")
	if err != nil {
		return nil, err
	}
	settings, _ := t.AskSettings() // the fields that CheckFiles uses are set even after an error
	return inAnyWorkspace(place, names, func(p ask.Place) ([]string, error) {
		return ask.CheckFiles(ctx, settings, p, names)
	})
}
